#include "host/control/client.h"
#include "host/control/registry.h"
#include "host/launch/group.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "programs/cli/attach.h"
#include "programs/cli/cli.h"
#include "programs/cli/launch.h"
#include "programs/cli/members.h"
#include "programs/cli/options.h"
#include "programs/cli/policies.h"

static const struct flag flags[] = {NAME_FLAG,   START_FLAGS, VARIABLE_FLAGS,
                                    ATTACH_FLAG, JSON_FLAG,   {0}};

static bool read_group(struct group *group, bool emulate, struct error *error)
{
    struct policy *policies[GROUP_MEMBERS_MAX];
    if (options.policies.count > GROUP_MEMBERS_MAX)
        return fail(error, "a group has at most %d members; start fewer together",
                    GROUP_MEMBERS_MAX);
    for (; group->count < options.policies.count; group->count++)
        *(policies[group->count] = &group->members[group->count].policy) = policy_default();
    bool is_sound = policies_read(policies, &options.policies, error);
    for (size_t i = 0; is_sound && i < group->count; i++)
        is_sound = policy_check_places(policies[i], emulate, error);
    return is_sound;
}

static int launch_group(struct group *group)
{
    struct launch launches[GROUP_MEMBERS_MAX];
    struct start_options starts[GROUP_MEMBERS_MAX];
    size_t count = 0;
    for (size_t i = 0; i < group->count; i++)
        starts[i] = options.start;
    int status = launch_members(group, starts, launches, &count);
    return options.attach ? attach(launches, count, NULL, status) : status;
}

static bool start_group(struct invocation *invocation, struct error *error)
{
    AUTO_GROUP struct group group = NO_GROUP;
    AUTO_FREE char *invented = registry_invent_name("group");
    if (!read_group(&group, invocation->emulate, error) ||
        !group_arrange(&group, options.start.name ?: invented, error))
        return false;
    if (invocation->emulate)
        return forward_to_emulated_host(invocation, options.attach, false, error);
    invocation->status = launch_group(&group);
    return true;
}

static bool start_main(struct invocation *invocation, struct error *error)
{
    AUTO_POLICY struct policy policy = policy_default();
    if (!options_check(error))
        return false;
    options.start.environment = options.command.environment;
    if (options.policies.count > 1)
        return start_group(invocation, error);
    return policy_from_flags(&policy, error) &&
           policy_check_places(&policy, invocation->emulate, error) &&
           (invocation->emulate ? forward_to_emulated_host(invocation, options.attach, false, error)
                                : launch_one(invocation, &policy, error));
}

const struct command_spec start_command = {
    .name = "start",
    .usage = "[FLAGS]",
    .summary = "Start a sandbox that lasts, or with several -p a group, and print each name",
    .flags = flags,
    .no_operands = "`cordon start` takes no command or name; name the sandbox with --name, and run "
                   "commands with `cordon exec`",
    .run = start_main,
};
