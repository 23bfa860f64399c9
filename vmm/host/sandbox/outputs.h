/* Brings a sandbox's outputs to the host. The supervisor only relays the guest's bytes: a jailed
 * helper reads them, and writes to a staging place that is moved into `to` afterwards. */
#pragma once

#include "host/sandbox/sandbox.h"
#include "lib/policy/policy.h"

/* Makes each `to`, so that one that cannot be written stops the run before the task starts. */
bool outputs_prepare(const struct policy *policy, struct error *error);

/* Copies every output, logs each, and adds its record to `reports`. Fails if any is incomplete. */
bool outputs_collect(struct sandbox *sandbox, json_t *reports, json_t *warnings,
                     struct error *error);
