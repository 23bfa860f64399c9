#include "host/control/client.h"
#include "programs/cli/cli.h"

static bool tell_each(struct invocation *invocation, struct error *error)
{
    control_expand_groups(&invocation->operands);
    for (size_t i = 0; i < invocation->operands.count; i++)
        if (!control_tell(invocation->operands.items[i], invocation->command->name, NULL, error))
            complain(invocation, error);
    return true;
}

const struct command_spec pause_command = {
    .name = "pause",
    .usage = "NAME...",
    .summary = "Give sandboxes no CPU time until they are resumed",
    .operands = {1, ANY_NUMBER},
    .is_forwarded = true,
    .run = tell_each,
};

const struct command_spec resume_command = {
    .name = "resume",
    .usage = "NAME...",
    .summary = "Let paused sandboxes go on",
    .operands = {1, ANY_NUMBER},
    .is_forwarded = true,
    .run = tell_each,
};
