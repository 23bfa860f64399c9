#include "cli/launch.h"

static const struct flag flags[] = {NAME_FLAG, START_FLAGS, JSON_FLAG, {0}};

static int start_main(const struct invocation *invocation)
{
    AUTO_OPTIONS struct options options = {0};
    AUTO_POLICY struct policy policy = policy_default();
    struct error error;
    if (!flags_parse(&start_command, invocation, &options, &options.operands, &error))
        return refuse(&error);
    if (options.operands.count > 0)
        return refuse(&(struct error){"`cordon start` takes no command or name; name the sandbox "
                                      "with --name, and run commands with `cordon exec`"});
    if (!options_check(&options, &error) || !options_read_policy(&options, &policy, &error) ||
        !options_check_paths(&options, &policy, invocation->emulate, &error))
        return refuse(&error);
    return invocation->emulate ? run_in_emulated_host(invocation) : launch_one(&policy, &options);
}

const struct command_spec start_command = {
    .name = "start",
    .usage = "[FLAGS]",
    .summary = "Start a sandbox that lasts, and print its name",
    .flags = flags,
    .run = start_main,
};
