#include "cli/options.h"

#include <fcntl.h>
#include <string.h>

#include "base/descriptor.h"
#include "base/path.h"
#include "base/places.h"
#include "control/registry.h"
#include "emulate/paths.h"
#include "protocol/terminal.h"
#include "supervisor/result.h"
#include "supervisor/run.h"

void options_free(struct options *options)
{
    struct string_list *lists[] = {&options->policies,       &options->start.ceilings,
                                   &options->inputs,         &options->outputs,
                                   &options->variables,      &options->start.labels,
                                   &options->start.reserved, &options->operands};
    command_options_free(&options->command);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        string_list_free(lists[i]);
}

static bool take_variables(struct options *options, struct error *error)
{
    for (size_t i = 0; i < options->variables.count; i++) {
        const char *variable = options->variables.items[i];
        if (variable[0] == '=')
            return fail(error, "-e %s has no name; write -e NAME=VALUE", variable);
        if (!strchr(variable, '=') && !getenv(variable))
            continue;
        AUTO_FREE char *assignment = strchr(variable, '=')
                                         ? heap_string(variable)
                                         : heap_format("%s=%s", variable, getenv(variable));
        string_list_add(&options->command.environment, assignment);
    }
    return true;
}

bool options_check(struct options *options, struct error *error)
{
    const char *timeout = options->timeout;
    /* As with timeout(1), a bare number is seconds. */
    AUTO_FREE char *duration =
        timeout ? heap_format("%s%s", timeout, timeout[strspn(timeout, "0123456789.")] ? "" : "s")
                : NULL;
    if (duration && !parse_duration(duration, &options->command.timeout, error))
        return fail_within(error, "--timeout");
    if (options->command.folder && options->command.folder[0] != '/')
        return fail(error, "-w %s is not an absolute path in the guest; start it with /",
                    options->command.folder);
    for (size_t i = 0; i < options->start.labels.count; i++) {
        const char *label = options->start.labels.items[i];
        if (label[0] == '=' || !strchr(label, '='))
            return fail(error, "--label %s is not a label; write --label KEY=VALUE", label);
    }
    options->command.size = terminal_size();
    return (!options->start.name || registry_check_name(options->start.name, error)) &&
           take_variables(options, error);
}

static bool reserve_paths(struct options *options, struct error *error)
{
    AUTO_FREE char *state = place_of_state(error);
    AUTO_FREE char *cache = place_of_cache(error);
    AUTO_FREE char *audit =
        options->start.audit_path ? path_resolve(options->start.audit_path) : NULL;
    AUTO_FREE char *result = options->result ? path_resolve(options->result) : NULL;
    const char *paths[] = {state, cache, audit, result};
    string_list_free(&options->start.reserved);
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (paths[i])
            string_list_add(&options->start.reserved, paths[i]);
    return state && cache;
}

static bool is_standard_stream(const char *path)
{
    return path && (strcmp(path, "/dev/stdout") == 0 || strcmp(path, "/dev/stderr") == 0);
}

/* What the command reads must be there in the emulated host, and what it writes must outlive it. */
static bool check_emulated_paths(const struct options *options, const struct policy *policy,
                                 struct error *error)
{
    AUTO_FREE char *state = place_of_state(error);
    for (size_t i = 0; i < options->start.ceilings.count; i++)
        if (!emulated_path_is_visible(options->start.ceilings.items[i], error))
            return false;
    for (size_t i = 0; i < policy->network.secret_count; i++)
        if (!emulated_path_is_visible(policy->network.secrets[i].file, error))
            return false;
    if (!emulated_path_is_visible(policy->file.path, error) ||
        !emulated_path_is_visible(policy->network.proxy.credentials.file, error) ||
        !emulated_path_is_visible(policy->kernel, error) ||
        !emulated_path_is_visible(policy->modules, error) ||
        !emulated_path_lasts(options->start.audit_path ?: state, error))
        return false;
    for (size_t i = 0; i < policy->input_count; i++)
        if (!policy->inputs_are_held && !emulated_path_is_visible(policy->inputs[i].from, error))
            return false;
    for (size_t i = 0; i < policy->output_count; i++)
        if (!emulated_path_lasts(policy->outputs[i].to, error))
            return false;
    return true;
}

bool options_read_policy(const struct options *options, struct policy *policy, struct error *error)
{
    if (options->policies.count > 1)
        return fail(error,
                    "--policy is given twice; give it once, or start a group with `cordon start`");
    if (options->policies.count > 0 && !policy_read(policy, options->policies.items[0], error))
        return false;
    if (options->image) {
        free(policy->image);
        policy->image = heap_string(options->image);
    }
    for (size_t i = 0; i < options->inputs.count; i++)
        if (!policy_set_input_path(policy, options->inputs.items[i], error))
            return false;
    for (size_t i = 0; i < options->outputs.count; i++)
        if (!policy_set_output_path(policy, options->outputs.items[i], error))
            return false;
    return true;
}

bool options_check_paths(struct options *options, struct policy *policy, bool emulate,
                         struct error *error)
{
    return reserve_paths(options, error) &&
           policy_check_paths(policy, &options->start.reserved, error) &&
           (!emulate || check_emulated_paths(options, policy, error));
}

static bool is_same_file(const char *path, const char *other)
{
    AUTO_FREE char *resolved = path_resolve(path);
    AUTO_FREE char *other_resolved = other ? path_resolve(other) : NULL;
    return resolved && other_resolved && strcmp(resolved, other_resolved) == 0;
}

bool result_file_open(const struct options *options, bool emulate, int *fd, struct error *error)
{
    if (!options->result)
        return true;
    if (emulate && !is_standard_stream(options->result) &&
        !emulated_path_lasts(options->result, error))
        return false;
    bool clashes = is_same_file(options->result, options->start.audit_path);
    for (size_t i = 0; i < options->policies.count; i++)
        clashes |= is_same_file(options->result, options->policies.items[i]);
    for (size_t i = 0; i < options->start.ceilings.count; i++)
        clashes |= is_same_file(options->result, options->start.ceilings.items[i]);
    if (clashes)
        return fail(error,
                    "--result %s would overwrite the policy or the audit log; name another file",
                    options->result);
    *fd = open(options->result,
               O_WRONLY | O_CREAT | (is_standard_stream(options->result) ? O_APPEND : O_TRUNC) |
                   O_NOCTTY | O_CLOEXEC,
               0666);
    return *fd >= 0 || fail_errno(error, "cannot write the result %s", options->result);
}

bool result_file_write(const json_t *result, int fd, struct error *error)
{
    AUTO_FREE char *line = json_line(result);
    AUTO_FREE char *text = heap_format("%s\n", line);
    return fd < 0 || write_all(fd, text, strlen(text)) ||
           fail_errno(error, "cannot write the result");
}

int result_report(const json_t *result, int fd)
{
    struct error error;
    bool written = result_file_write(result, fd, &error);
    int status = result_explain(result);
    return written ? status : refuse(&error);
}

int result_report_refusal(const struct error *error, int fd)
{
    struct outcome outcome = outcome_of_host(OUTCOME_ERROR, "%s", error->message);
    json_auto_t *result = result_of_refusal(&outcome);
    return result_report(result, fd);
}
