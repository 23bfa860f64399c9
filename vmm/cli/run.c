#include "supervisor/run.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/path.h"
#include "base/places.h"
#include "cli/cli.h"
#include "emulate/paths.h"
#include "policy/units.h"

struct values {
    const char *policy, *image, *timeout, *result;
    bool cold;
    struct string_list inputs, outputs, variables;
    struct start_options start;
    struct command_options command;
};

#define AT(field) offsetof(struct values, field)

static const struct flag flags[] = {
    {'p', "policy", "FILE", "All that the task is given (default: the empty policy)", FLAG_VALUE,
     AT(policy)},
    {0, "image", "NAME", "Use this image in place of the policy's", FLAG_VALUE, AT(image)},
    {0, "input", "NAME=PATH", "The host path of an [input] that the policy declares", FLAG_LIST,
     AT(inputs)},
    {0, "output", "NAME=PATH", "The host path of an [output] that the policy declares", FLAG_LIST,
     AT(outputs)},
    {0, "audit", "FILE", "Write the audit log here, not in the state folder", FLAG_VALUE,
     AT(start.audit_path)},
    {0, "label", "KEY=VALUE", "Mark the audit log and the result", FLAG_LIST, AT(start.labels)},
    {0, "cold", NULL, "Boot the guest's kernel afresh, as every run does in this version",
     FLAG_SWITCH, AT(cold)},
    {'e', "env", "NAME[=VALUE]", "Set a variable; with no value, pass on your own", FLAG_LIST,
     AT(variables)},
    {'w', "workdir", "DIR", "The command's working folder", FLAG_VALUE, AT(command.folder)},
    {'u', "user", "USER[:GROUP]", "Who runs the command (default: root)", FLAG_VALUE,
     AT(command.user)},
    {'i', "interactive", NULL, "Pass stdin to the command", FLAG_SWITCH, AT(command.forward_stdin)},
    {'t', "tty", NULL, "Give the command a terminal", FLAG_SWITCH, AT(command.terminal)},
    {0, "timeout", "DURATION", "End the command after this long, with status 124", FLAG_VALUE,
     AT(timeout)},
    {0, "result", "FILE", "Write how the run ended, as JSON", FLAG_VALUE, AT(result)},
    {0},
};

static void values_free(struct values *values)
{
    struct string_list *lists[] = {&values->inputs,
                                   &values->outputs,
                                   &values->variables,
                                   &values->start.labels,
                                   &values->start.reserved,
                                   &values->command.arguments,
                                   &values->command.environment};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        string_list_free(lists[i]);
}

static bool take_variables(struct values *values, struct error *error)
{
    for (size_t i = 0; i < values->variables.count; i++) {
        const char *variable = values->variables.items[i];
        if (variable[0] == '=')
            return fail(error, "-e %s has no name; write -e NAME=VALUE", variable);
        if (!strchr(variable, '=') && !getenv(variable))
            continue;
        AUTO_FREE char *assignment = strchr(variable, '=')
                                         ? heap_string(variable)
                                         : heap_format("%s=%s", variable, getenv(variable));
        string_list_add(&values->command.environment, assignment);
    }
    return true;
}

static bool check_flags(struct values *values, struct error *error)
{
    const char *timeout = values->timeout;
    /* As with timeout(1), a bare number is seconds. */
    AUTO_FREE char *duration =
        timeout ? heap_format("%s%s", timeout, timeout[strspn(timeout, "0123456789.")] ? "" : "s")
                : NULL;
    if (duration && !parse_duration(duration, &values->command.timeout, error))
        return fail_within(error, "--timeout");
    if (values->command.folder && values->command.folder[0] != '/')
        return fail(error, "-w %s is not an absolute path in the guest; start it with /",
                    values->command.folder);
    for (size_t i = 0; i < values->start.labels.count; i++) {
        const char *label = values->start.labels.items[i];
        if (label[0] == '=' || !strchr(label, '='))
            return fail(error, "--label %s is not a label; write --label KEY=VALUE", label);
    }
    values->start.user = values->command.user;
    values->command.stdout_fd = STDOUT_FILENO;
    return take_variables(values, error);
}

static bool reserve_paths(struct values *values, struct error *error)
{
    AUTO_FREE char *state = place_of_state(error);
    AUTO_FREE char *cache = place_of_cache(error);
    AUTO_FREE char *audit =
        values->start.audit_path ? path_resolve(values->start.audit_path) : NULL;
    AUTO_FREE char *result = values->result ? path_resolve(values->result) : NULL;
    const char *paths[] = {state, cache, audit, result};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (paths[i])
            string_list_add(&values->start.reserved, paths[i]);
    return state && cache;
}

static bool is_standard_stream(const char *path)
{
    return path && (strcmp(path, "/dev/stdout") == 0 || strcmp(path, "/dev/stderr") == 0);
}

/* What the command reads must be there in the emulated host, and what it writes must outlive it. */
static bool check_emulated_paths(const struct values *values, const struct policy *policy,
                                 struct error *error)
{
    AUTO_FREE char *state = place_of_state(error);
    if (!emulated_path_is_visible(values->policy, error) ||
        !emulated_path_is_visible(policy->kernel, error) ||
        !emulated_path_lasts(values->start.audit_path ?: state, error) ||
        !emulated_path_lasts(is_standard_stream(values->result) ? NULL : values->result, error))
        return false;
    for (size_t i = 0; i < policy->input_count; i++)
        if (!emulated_path_is_visible(policy->inputs[i].from, error))
            return false;
    for (size_t i = 0; i < policy->output_count; i++)
        if (!emulated_path_lasts(policy->outputs[i].to, error))
            return false;
    return true;
}

static bool load_policy(struct values *values, struct policy *policy, struct error *error)
{
    if (values->policy && !policy_read(policy, values->policy, error))
        return false;
    if (values->image) {
        free(policy->image);
        policy->image = heap_string(values->image);
    }
    for (size_t i = 0; i < values->inputs.count; i++)
        if (!policy_set_input_path(policy, values->inputs.items[i], error))
            return false;
    for (size_t i = 0; i < values->outputs.count; i++)
        if (!policy_set_output_path(policy, values->outputs.items[i], error))
            return false;
    return reserve_paths(values, error) &&
           policy_check_paths(policy, &values->start.reserved, error);
}

static bool is_same_file(const char *path, const char *other)
{
    AUTO_FREE char *resolved = path_resolve(path);
    AUTO_FREE char *other_resolved = other ? path_resolve(other) : NULL;
    return resolved && other_resolved && strcmp(resolved, other_resolved) == 0;
}

/* Emptied at once, so that a result from an earlier run is never taken for this one's. */
static bool open_result(const struct values *values, int *fd, struct error *error)
{
    if (!values->result)
        return true;
    if (is_same_file(values->result, values->policy) ||
        is_same_file(values->result, values->start.audit_path))
        return fail(error,
                    "--result %s would overwrite the policy or the audit log; name another file",
                    values->result);
    *fd = open(values->result,
               O_WRONLY | O_CREAT | (is_standard_stream(values->result) ? O_APPEND : O_TRUNC) |
                   O_NOCTTY | O_CLOEXEC,
               0666);
    return *fd >= 0 || fail_errno(error, "cannot write the result %s", values->result);
}

static int report(struct run *run, int result_file)
{
    json_auto_t *result = run_result(run);
    AUTO_FREE char *line = json_line(result);
    AUTO_FREE char *text = heap_format("%s\n", line);
    struct error error;
    bool written = result_file < 0 || write_all(result_file, text, strlen(text)) ||
                   fail_errno(&error, "cannot write the result");
    run_explain(run);
    return written ? outcome_exit_status(&run->outcome) : refuse(&error);
}

static int run_main(const struct invocation *invocation)
{
    __attribute__((cleanup(values_free))) struct values values = {0};
    AUTO_POLICY struct policy policy = policy_default();
    __attribute__((cleanup(run_close))) struct run run;
    AUTO_CLOSE int result_file = -1;
    struct error error;
    run_begin(&run);
    if (!flags_parse(&run_command, invocation, &values, &values.command.arguments, &error) ||
        !open_result(&values, &result_file, &error))
        return refuse(&error);

    /* With --emulate too, a bad policy is refused out here, before any VM is started for it. */
    int status;
    bool good = check_flags(&values, &error) && load_policy(&values, &policy, &error);
    if (good && !invocation->emulate)
        run_execute(&run, &policy, &values.start, &values.command);
    else if (good && check_emulated_paths(&values, &policy, &error) &&
             (status = forward_to_emulated_host(invocation, values.command.forward_stdin,
                                                values.command.terminal, &error)) >= 0)
        return status;
    else
        run.outcome = outcome_of_host(OUTCOME_ERROR, "%s", error.message);
    return report(&run, result_file);
}

const struct command_spec run_command = {
    .name = "run",
    .usage = "[FLAGS] [--] [COMMAND [ARGUMENT...]]",
    .summary = "Run a command in a new sandbox",
    .flags = flags,
    .run = run_main,
};
