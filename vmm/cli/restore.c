#include "cli/launch.h"
#include "emulate/paths.h"
#include "snapshot/file.h"

static const struct flag flags[] = {NAME_FLAG, GRANT_FLAGS, ATTACH_FLAG, JSON_FLAG, {0}};

static int restore_main(const struct invocation *invocation)
{
    AUTO_OPTIONS struct options options = {0};
    AUTO_POLICY struct policy policy = policy_default();
    AUTO_SNAPSHOT struct snapshot snapshot = NO_SNAPSHOT;
    struct error error;
    policy.inputs_are_held = true;
    if (!flags_parse(&restore_command, invocation, &options, &options.operands, &error) ||
        !options_check(&options, &error) || !options_read_policy(&options, &policy, &error) ||
        !options_check_paths(&options, &policy, invocation->emulate, &error))
        return refuse(&error);
    const char *path = options.operands.items[0];
    if (invocation->emulate)
        return emulated_path_is_visible(path, &error)
                   ? launch_in_emulated_host(invocation, &options)
                   : refuse(&error);
    if (!snapshot_read(&snapshot, path, &error) ||
        !launch_adopt_snapshot(&policy, &snapshot, &error))
        return refuse(&error);
    options.start.snapshot = &snapshot;
    return launch_one(&policy, &options);
}

const struct command_spec restore_command = {
    .name = "restore",
    .usage = "[FLAGS] FILE",
    .summary = "Start a sandbox from a snapshot, under the policy given now, and print its name",
    .flags = flags,
    .operands = {1, 1},
    .run = restore_main,
};
