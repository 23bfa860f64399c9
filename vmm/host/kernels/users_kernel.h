/* The kernel that a policy names. */
#pragma once

#include "lib/formats/image.h"
#include "lib/jail/helper.h"
#include "lib/policy/policy.h"

/* Whether `kernel` is set, and is not one of the programs that come with Cordon. */
bool policy_has_users_kernel(const struct policy *policy);
/* Opens the policy's kernel, whoever's it is. A user's is prepared on its first use. */
bool kernel_open_for(struct kernel *kernel, const struct policy *policy, struct waivers waivers,
                     struct error *error);
