/* Questions about a policy that has been read. */
#include <string.h>

#include "lib/base/text.h"
#include "lib/policy/policy.h"

const struct policy_expose *policy_find_expose(const struct policy *policy, const char *name)
{
    const struct policy_expose *by_port = NULL;
    uint32_t port;
    for (size_t i = 0; i < policy->expose_count; i++) {
        if (strcmp(policy->exposes[i].name, name) == 0)
            return &policy->exposes[i];
        if (parse_count(name, policy->exposes[i].port, policy->exposes[i].port, &port))
            by_port = &policy->exposes[i];
    }
    return by_port;
}

bool policy_output_is_file(const struct policy_output *output)
{
    const char *ending = strrchr(output->to, '.');
    return output->changes && ending &&
           (strcmp(ending, ".patch") == 0 || strcmp(ending, ".diff") == 0);
}

const struct policy_input *policy_find_input(const struct policy *policy, const char *name)
{
    for (size_t i = 0; i < policy->input_count; i++)
        if (strcmp(policy->inputs[i].name, name) == 0)
            return &policy->inputs[i];
    return NULL;
}
