/* Compares what programs in the guest report with the machine that a policy declares. That is
 * worked out here afresh, from docs/architecture.md, and shares nothing with what builds it. */
#pragma once

#include <jansson.h>

#include "lib/policy/policy.h"

bool declares_input_disk(const struct policy *policy);
bool declares_network(const struct policy *policy);

/* Each takes a program's output, and fails only if that is not a report. */
bool compare_inventory(json_t *checks, const struct policy *policy, const char *output,
                       struct error *error);
bool compare_survey(json_t *checks, const struct policy *policy, const char *output,
                    struct error *error);

/* Adds the value of each of the survey's lines that has this key. */
void survey_values(const char *output, const char *key, struct string_list *values);
