/* Whether a policy's [egress] rules lie under a ceiling's. */
#pragma once

#include "lib/policy/policy.h"

bool ceiling_rules_check(const struct policy *policy, const struct policy *ceiling,
                         struct error *error);
