#include "cli/cli.h"
#include "control/client.h"

static const struct flag flags[] = {{0}};

static int tell_each(const struct command_spec *command, const struct invocation *invocation)
{
    AUTO_STRINGS struct string_list names = {0};
    struct error error;
    if (!flags_parse(command, invocation, NULL, &names, &error))
        return refuse(&error);
    if (invocation->emulate)
        return run_in_emulated_host(invocation);
    control_expand_groups(&names);
    int status = 0;
    for (size_t i = 0; i < names.count; i++)
        if (!control_tell(names.items[i], command->name, NULL, &error))
            status = refuse(&error);
    return status;
}

static int pause_main(const struct invocation *invocation)
{
    return tell_each(&pause_command, invocation);
}

static int resume_main(const struct invocation *invocation)
{
    return tell_each(&resume_command, invocation);
}

const struct command_spec pause_command = {
    .name = "pause",
    .usage = "NAME...",
    .summary = "Give sandboxes no CPU time until they are resumed",
    .flags = flags,
    .operands = {1, ANY_NUMBER},
    .run = pause_main,
};

const struct command_spec resume_command = {
    .name = "resume",
    .usage = "NAME...",
    .summary = "Let paused sandboxes go on",
    .flags = flags,
    .operands = {1, ANY_NUMBER},
    .run = resume_main,
};
