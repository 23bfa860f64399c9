/* The real values of a policy's secrets, which only the supervisor and the dialling half hold. */
#pragma once

#include "policy/policy.h"

/* If the policy has any, this process and its forks leave no core file, and cannot be traced. */
void secrets_forbid_core_files(const struct policy *policy);
/* That first. Then one for each [secret], in order, and the credentials of its proxy, if any. */
bool secrets_read(const struct policy *policy, const struct proxy *operators,
                  struct string_list *values, struct error *error);
/* Fails if a secret's value is in any of the texts, which would take it to the guest or the log. */
bool secrets_check_absent(const struct policy *policy, const struct string_list *values,
                          const struct string_list *texts, struct error *error);
