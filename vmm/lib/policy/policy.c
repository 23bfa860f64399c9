#include "lib/policy/policy.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/policy/units.h"

bool section_has_room(size_t count, struct error *error)
{
    return count < POLICY_SECTIONS_MAX ||
           fail(error, "a policy has at most %d sections of a kind; merge some",
                POLICY_SECTIONS_MAX);
}

struct policy policy_default(void)
{
    return (struct policy){.image = heap_string("cordon/base"),
                           .cpus = 1,
                           .memory = 512 * MIB,
                           .disk = 8 * GIB,
                           .shares_templates = true};
}

bool policy_has_link(const struct policy *policy, const char *name)
{
    return network_find_link(&policy->network, name);
}

void policy_share_free(struct policy_share *share)
{
    free(share->name);
    free(share->from);
    free(share->path);
    free(share->owner);
    string_list_free(&share->exclude);
    string_list_free(&share->allow);
    string_list_free(&share->protect);
    string_list_free(&share->unprotect);
}

void policy_free(struct policy *policy)
{
    for (size_t i = 0; i < policy->input_count; i++) {
        struct policy_input *input = &policy->inputs[i];
        free(input->name);
        free(input->from);
        free(input->path);
        free(input->owner);
        string_list_free(&input->exclude);
        string_list_free(&input->allow);
    }
    for (size_t i = 0; i < policy->output_count; i++) {
        struct policy_output *output = &policy->outputs[i];
        free(output->name);
        free(output->path);
        free(output->changes);
        free(output->to);
    }
    for (size_t i = 0; i < policy->expose_count; i++)
        free(policy->exposes[i].name);
    for (size_t i = 0; i < policy->share_count; i++)
        policy_share_free(&policy->shares[i]);
    free(policy->shares);
    network_policy_free(&policy->network);
    tripwire_policy_free(&policy->tripwires);
    free(policy->exposes);
    free(policy->inputs);
    free(policy->outputs);
    free(policy->image);
    free(policy->hostname);
    free(policy->kernel);
    free(policy->modules);
    free(policy->file.path);
    free(policy->file.folder);
    buffer_free(&policy->file.text);
}
