/* Reading the real values of a policy's secrets. */
#pragma once

#include "lib/policy/policy.h"

/* If the policy has any, this process and its forks leave no core file, and cannot be traced. */
void secrets_forbid_core_files(const struct policy *policy);
/* That first. Then one for each [secret], in order, and the credentials of its proxy, if any. */
bool secrets_read(const struct policy *policy, const struct proxy *operators,
                  struct string_list *values, struct error *error);

/* For a sandbox whose requests go nowhere. Returns true. */
bool secrets_make_up(const struct policy *policy, struct string_list *values);
