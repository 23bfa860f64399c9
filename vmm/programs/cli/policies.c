#include "programs/cli/policies.h"

#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/policy/reading.h"
#include "lib/policy/values.h"
#include "programs/cli/options.h"
#include "tools/emulate/paths.h"

static bool assign(struct policy *const *policies, size_t count,
                   const struct string_list *assignments,
                   bool (*set)(struct policy *, const char *, struct error *), struct error *error)
{
    for (size_t i = 0; i < assignments->count; i++) {
        bool is_taken = false;
        for (size_t j = 0; j < count; j++)
            is_taken |= set(policies[j], assignments->items[i], error);
        if (!is_taken)
            return false;
    }
    return true;
}

bool policies_read(struct policy *const *policies, const struct string_list *paths,
                   struct error *error)
{
    size_t count = paths->count ?: 1;
    for (size_t i = 0; i < count; i++) {
        if (paths->count > 0 && !policy_read(policies[i], paths->items[i], error))
            return false;
        if (options.memory && !value_memory(options.memory, &policies[i]->memory, NULL, error))
            return fail_within(error, "--memory");
        if (options.cpus && !value_cpus(options.cpus, &policies[i]->cpus, NULL, error))
            return fail_within(error, "--cpus");
        if (options.image) {
            free(policies[i]->image);
            policies[i]->image = heap_string(options.image);
        }
    }
    return assign(policies, count, &options.inputs, policy_set_input_path, error) &&
           assign(policies, count, &options.shares, policy_set_share_path, error) &&
           assign(policies, count, &options.outputs, policy_set_output_path, error);
}

bool policy_from_flags(struct policy *policy, struct error *error)
{
    if (options.policies.count > 1)
        return fail(error,
                    "--policy is given twice; give it once, or start a group with `cordon start`");
    return policies_read(&policy, &options.policies, error);
}

static bool reserve_paths(struct error *error)
{
    AUTO_FREE char *state = place_of_state(error);
    AUTO_FREE char *cache = place_of_cache(error);
    AUTO_FREE char *audit =
        options.start.audit_path ? path_resolve(options.start.audit_path) : NULL;
    AUTO_FREE char *result = options.result ? path_resolve(options.result) : NULL;
    const char *recorded = options.start.record ?: options.start.replay;
    AUTO_FREE char *recording = recorded ? path_resolve(recorded) : NULL;
    const char *paths[] = {state, cache, audit, result, recording};
    string_list_free(&options.start.reserved);
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (paths[i])
            string_list_add(&options.start.reserved, paths[i]);
    return state && cache;
}

/* What the command reads must be there in the emulated host, and what it writes must outlive it. */
static bool check_emulated_paths(const struct policy *policy, struct error *error)
{
    AUTO_FREE char *state = place_of_state(error);
    for (size_t i = 0; i < options.start.ceilings.count; i++)
        if (!emulated_path_is_visible(options.start.ceilings.items[i], error))
            return false;
    for (size_t i = 0; i < options.variable_files.count; i++)
        if (!emulated_path_is_visible(options.variable_files.items[i], error))
            return false;
    for (size_t i = 0; i < policy->network.secret_count; i++)
        if (!emulated_path_is_visible(policy->network.secrets[i].file, error))
            return false;
    if (!emulated_path_is_visible(policy->file.path, error) ||
        !emulated_path_is_visible(policy->network.proxy.credentials.file, error) ||
        !emulated_path_is_visible(options.start.replay, error) ||
        (options.start.record && !emulated_path_lasts(options.start.record, error)) ||
        !emulated_path_is_visible(policy->kernel, error) ||
        !emulated_path_is_visible(policy->modules, error) ||
        !emulated_path_lasts(options.start.audit_path ?: state, error))
        return false;
    for (size_t i = 0; i < policy->input_count; i++)
        if (!policy->inputs_are_held && !emulated_path_is_visible(policy->inputs[i].from, error))
            return false;
    for (const struct policy_share *share = policy->shares;
         share < policy->shares + policy->share_count; share++)
        if (!(share->is_writable ? emulated_path_lasts : emulated_path_is_visible)(share->from,
                                                                                   error))
            return false;
    for (size_t i = 0; i < policy->output_count; i++)
        if (!emulated_path_lasts(policy->outputs[i].to, error))
            return false;
    return true;
}

bool policy_check_places(struct policy *policy, bool emulate, struct error *error)
{
    return reserve_paths(error) && policy_check_paths(policy, &options.start.reserved, error) &&
           (!emulate || check_emulated_paths(policy, error));
}
