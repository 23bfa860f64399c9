/* The real values of a policy's secrets, which only the supervisor and the dialling half hold. */
#pragma once

#include "host/sandbox/plan.h"

/* Fails if a secret's value is in any of the texts, which would take it to the guest or the log. */
bool secrets_check_absent(const struct sandbox_plan *plan, const struct string_list *texts,
                          struct error *error);
