/* The policies that the flags name, and their paths on the host. */
#pragma once

#include "lib/policy/policy.h"

/* Reads one for each path, or else the empty one; and applies the flags. An --input or an --output
 * is for every policy that declares it. */
bool policies_read(struct policy *const *policies, const struct string_list *paths,
                   struct error *error);
/* The same, for a command that takes only one. */
bool policy_from_flags(struct policy *policy, struct error *error);
/* Checks a policy's host paths; and, if `emulate`, that they mean the same in the emulated host. */
bool policy_check_places(struct policy *policy, bool emulate, struct error *error);
