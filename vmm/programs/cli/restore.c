#include <string.h>
#include <unistd.h>

#include "host/checkpoints/checkpoint.h"
#include "host/launch/snapshots.h"
#include "host/snapshot/reading.h"
#include "lib/policy/ceiling.h"
#include "programs/cli/cli.h"
#include "programs/cli/launch.h"
#include "programs/cli/options.h"
#include "programs/cli/policies.h"
#include "tools/emulate/paths.h"

static const struct flag flags[] = {NAME_FLAG,   GRANT_FLAGS, VARIABLE_FLAGS,
                                    ATTACH_FLAG, JSON_FLAG,   {0}};

static bool restore_main(struct invocation *invocation, struct error *error)
{
    AUTO_POLICY struct policy policy = policy_default();
    static struct snapshot snapshot;
    const char *path = invocation->operands.items[0];
    struct waivers waivers;
    policy.inputs_are_held = true;
    if (!options_check(error) || !policy_from_flags(&policy, error) ||
        !policy_check_places(&policy, invocation->emulate, error))
        return false;
    AUTO_FREE char *tag = NULL, *name = checkpoint_split(path, &tag);
    bool is_file = !tag || strchr(path, '/') || access(path, F_OK) == 0;
    if (invocation->emulate)
        return (!is_file || emulated_path_is_visible(path, error)) &&
               forward_to_emulated_host(invocation, options.attach, false, error);
    options.start.environment = options.command.environment;
    *(options.start.snapshot = &snapshot) = NO_SNAPSHOT;
    return ceiling_read(CEILING_PATH, &waivers, error) &&
           (is_file ? snapshot_read(&snapshot, path, waivers, error)
                    : checkpoint_read(&snapshot, name, tag, NULL, error)) &&
           launch_adopt_snapshot(&policy, &snapshot, error) &&
           launch_one(invocation, &policy, error);
}

const struct command_spec restore_command = {
    .name = "restore",
    .usage = "[FLAGS] FILE",
    .summary = "Start a sandbox from a snapshot, under the policy given now, and print its name",
    .notes = "In place of FILE you can give a checkpoint, as NAME:TAG.",
    .flags = flags,
    .operands = {1, 1},
    .run = restore_main,
};
