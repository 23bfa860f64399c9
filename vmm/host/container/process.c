#include "host/container/process.h"

#include <stdio.h>
#include <string.h>

#include "host/container/config.h"
#include "lib/protocol/linux_names.h"

static const char *const set_paths[CAPABILITY_SET_COUNT] = {
    [CAPABILITIES_BOUNDING] = "capabilities.bounding",
    [CAPABILITIES_EFFECTIVE] = "capabilities.effective",
    [CAPABILITIES_PERMITTED] = "capabilities.permitted",
    [CAPABILITIES_INHERITABLE] = "capabilities.inheritable",
    [CAPABILITIES_AMBIENT] = "capabilities.ambient",
};

json_t *process_capabilities(void)
{
    json_t *names = json_array();
    for (int i = 0; i < CAPABILITY_COUNT; i++)
        json_array_append_new(names, json_sprintf("CAP_%s", capability_name(i)));
    return names;
}

/* What follows the prefix; or "", which names nothing. */
static const char *after(const char *prefix, const char *text)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : "";
}

/* As the specification says, one that is not known is left out. */
static void read_capabilities(const json_t *fields, struct credentials *credentials)
{
    for (size_t set = 0; set < CAPABILITY_SET_COUNT; set++) {
        CONFIG_EACH(name, fields, set_paths[set])
        {
            int number = capability_number(after("CAP_", json_string_value(name)));
            credentials->capabilities[set] |= number < 0 ? 0 : UINT64_C(1) << number;
        }
    }
}

static uint64_t amount_of(const json_t *limit, const char *path)
{
    int64_t amount = config_number(limit, path);
    return amount == INT64_MAX ? UINT64_MAX : (uint64_t)amount;
}

static bool read_limits(const json_t *fields, struct credentials *credentials, struct error *error)
{
    CONFIG_EACH(limit, fields, "rlimits")
    {
        const char *name = config_text(limit, "type");
        int kind = resource_limit_number(after("RLIMIT_", name));
        if (kind < 0 || credentials->limits[kind].is_set)
            return fail(error, "`process.rlimits` has %s%s; remove it", name,
                        kind < 0 ? ", which is no limit" : " twice");
        credentials->limits[kind].is_set = true;
        credentials->limits[kind].soft = amount_of(limit, "soft");
        credentials->limits[kind].hard = amount_of(limit, "hard");
        if (credentials->limits[kind].soft > credentials->limits[kind].hard)
            return fail(error, "`process.rlimits` has a soft %s above the hard one; lower it",
                        name);
    }
    return true;
}

static bool read_credentials(const json_t *fields, struct credentials *credentials,
                             struct error *error)
{
    int64_t adjustment = config_number(fields, "oomScoreAdj");
    if (adjustment < -1000 || adjustment > 1000)
        return fail(error, "`process.oomScoreAdj` is malformed; give a number from -1000 to 1000");
    credentials->oom_adjustment = (int32_t)adjustment;
    credentials->uid = (uint32_t)config_number(fields, "user.uid");
    credentials->gid = (uint32_t)config_number(fields, "user.gid");
    credentials->no_new_privileges = json_is_true(config_at(fields, "noNewPrivileges"));
    CONFIG_EACH(group, fields, "user.additionalGids")
    {
        if (credentials->group_count == CONTAINER_GROUPS_MAX)
            return fail(error, "`process.user.additionalGids` has more than %d groups; give fewer",
                        CONTAINER_GROUPS_MAX);
        credentials->groups[credentials->group_count++] = (uint32_t)json_number_value(group);
    }
    read_capabilities(fields, credentials);
    return read_limits(fields, credentials, error);
}

bool process_read(const json_t *config, struct process *process, struct error *error)
{
    const json_t *fields = config_at(config, "process");
    if (!config_check_process(config, error))
        return false;
    struct command_options *options = &process->options;
    *options = (struct command_options){
        .skips_entrypoint = true,
        .folder = config_text(fields, "cwd"),
        .user = process->user,
        .terminal = json_is_true(config_at(fields, "terminal")),
        .size = {(uint32_t)config_number(fields, "consoleSize.height"),
                 (uint32_t)config_number(fields, "consoleSize.width")},
        .umask =
            config_at(fields, "user.umask") ? (uint32_t)config_number(fields, "user.umask") : 022,
    };
    CONFIG_EACH(argument, fields, "args")
    {
        string_list_add(&options->arguments, json_string_value(argument));
    }
    if (options->arguments.count == 0)
        return fail(error, "`process.args` is empty; name a program");
    CONFIG_EACH(variable, fields, "env")
    {
        const char *assignment = json_string_value(variable);
        if (*assignment == '=' || !strchr(assignment, '='))
            return fail(error, "`process.env[%zu]` is malformed; write NAME=VALUE", variable_at);
        string_list_add(&options->environment, assignment);
    }
    if (!read_credentials(fields, &process->credentials, error))
        return false;
    snprintf(process->user, sizeof process->user, "%u:%u", process->credentials.uid,
             process->credentials.gid);
    return true;
}

void process_free(struct process *process)
{
    command_options_free(&process->options);
}
