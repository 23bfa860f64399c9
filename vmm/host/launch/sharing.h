/* Starts a sandbox's cordon-share, and gives it folders. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "host/launch/options.h"
#include "host/sandbox/plan.h"
#include "host/sandbox/shares.h"
#include "lib/base/error.h"
#include "lib/policy/policy.h"

/* If its machine has the device. The policy's shares are searched for credentials, and logged. */
bool sharing_start(struct sandbox_plan *plan, const struct start_options *options,
                   struct error *error);

enum share_kind {
    SHARE_OF_USER,   /* a policy's */
    SHARE_OF_BIND,   /* a container's, whose files keep their owners */
    SHARE_OF_VOLUME, /* the same, in an engine's own storage, where no tool of the host's works */
    SHARE_OF_ROOT,   /* likewise; and as an image, it is not searched */
};

/* Returns the fields of its record, or NULL. One that is served under `key` already gains a user.
 */
json_t *sharing_add(struct shares *shares, const struct sandbox_plan *plan,
                    const struct start_options *options, const struct policy_share *share,
                    enum share_kind kind, const char *key, struct error *error);
/* Takes it away from the guest once it has no user left. */
void sharing_release(struct shares *shares, const char *key);
