#include "base/path.h"
#include "cli/attach.h"
#include "cli/launch.h"
#include "control/client.h"
#include "control/registry.h"
#include "service/group.h"

static const struct flag flags[] = {NAME_FLAG, START_FLAGS, ATTACH_FLAG, JSON_FLAG, {0}};

/* An --input or an --output is for every member that declares it. */
static bool assign_to_members(struct group *group, const struct string_list *assignments,
                              bool (*assign)(struct policy *, const char *, struct error *),
                              struct error *error)
{
    for (size_t i = 0; i < assignments->count; i++) {
        bool taken = false;
        for (size_t j = 0; j < group->count; j++)
            taken |= assign(&group->members[j].policy, assignments->items[i], error);
        if (!taken)
            return false;
    }
    return true;
}

static bool read_group(struct group *group, struct options *options, bool emulate,
                       struct error *error)
{
    if (options->policies.count > GROUP_MEMBERS_MAX)
        return fail(error, "a group has at most %d members; start fewer together",
                    GROUP_MEMBERS_MAX);
    while (group->count < options->policies.count) {
        struct options own = {.policies = {options->policies.items + group->count, 1},
                              .image = options->image};
        struct policy *policy = &group->members[group->count++].policy;
        *policy = policy_default();
        if (!options_read_policy(&own, policy, error))
            return false;
    }
    if (!assign_to_members(group, &options->inputs, policy_set_input_path, error) ||
        !assign_to_members(group, &options->outputs, policy_set_output_path, error))
        return false;
    for (size_t i = 0; i < group->count; i++)
        if (!options_check_paths(options, &group->members[i].policy, emulate, error))
            return false;
    return true;
}

static bool check_out_of_reach(const struct policy_secret *secret, const struct policy *reader,
                               struct error *error)
{
    AUTO_FREE char *file = secret->file ? path_resolve(secret->file) : NULL;
    for (size_t i = 0; file && i < reader->input_count; i++)
        if (path_within(file, reader->inputs[i].from))
            return fail(error,
                        "[input %s] in %s holds %s, the file of another member's [%s%s]; keep "
                        "that file elsewhere",
                        reader->inputs[i].name, reader->file.path, file,
                        secret->name ? "secret " : "proxy", secret->name ?: "");
    return true;
}

static bool check_secrets_apart(const struct group *group, struct error *error)
{
    for (const struct member *keeper = group->members; keeper < group->members + group->count;
         keeper++)
        for (const struct member *reader = group->members; reader < group->members + group->count;
             reader++) {
            const struct network_policy *kept = &keeper->policy.network;
            for (size_t i = 0; reader != keeper && i <= kept->secret_count; i++)
                if (!check_out_of_reach(i < kept->secret_count ? &kept->secrets[i]
                                                               : &kept->proxy.credentials,
                                        &reader->policy, error))
                    return false;
        }
    return true;
}

/* Either all of them start, or none is left. */
static int launch_group(struct group *group, const struct options *options)
{
    struct launch launches[GROUP_MEMBERS_MAX];
    bool running[GROUP_MEMBERS_MAX] = {0};
    struct error error;
    size_t launched = 0;
    for (bool open = group_open(group, options->start.audit_path, &error);
         open && launched < group->count; launched++) {
        struct member *member = &group->members[launched];
        struct start_options start = options->start;
        start.name = member->name;
        start.membership = &member->membership;
        if (!service_launch(&launches[launched], &member->policy, &start, options->attach, &error))
            break;
    }
    int status = launched < group->count ? refuse(&error) : 0;
    group_close_links(group);
    for (size_t i = 0; i < launched; i++) {
        int own_status = service_await(&launches[i]);
        running[i] = own_status == 0;
        status = status ?: own_status;
    }
    for (size_t i = 0; i < launched; i++) {
        AUTO_CONNECTION struct connection connection = NO_CONNECTION;
        if (status == 0) {
            status = launch_print(group->members[i].name, options->json);
        } else if (running[i]) {
            json_decref(control_ask(&connection, group->members[i].name, "stop", NULL, &error));
            json_decref(connection_await(&connection));
        }
    }
    return options->attach ? attach(launches, launched, NULL, status) : status;
}

static int start_group(const struct invocation *invocation, struct options *options)
{
    AUTO_GROUP struct group group = NO_GROUP;
    AUTO_FREE char *invented = registry_invent_name("group");
    struct error error;
    if (!read_group(&group, options, invocation->emulate, &error) ||
        !check_secrets_apart(&group, &error) ||
        !group_arrange(&group, options->start.name ?: invented, &error))
        return refuse(&error);
    return invocation->emulate ? launch_in_emulated_host(invocation, options)
                               : launch_group(&group, options);
}

static int start_main(const struct invocation *invocation)
{
    AUTO_OPTIONS struct options options = {0};
    AUTO_POLICY struct policy policy = policy_default();
    struct error error;
    if (!flags_parse(&start_command, invocation, &options, &options.operands, &error) ||
        !options_check(&options, &error))
        return refuse(&error);
    if (options.operands.count > 0)
        return refuse(&(struct error){"`cordon start` takes no command or name; name the sandbox "
                                      "with --name, and run commands with `cordon exec`"});
    if (options.policies.count > 1)
        return start_group(invocation, &options);
    if (!options_read_policy(&options, &policy, &error) ||
        !options_check_paths(&options, &policy, invocation->emulate, &error))
        return refuse(&error);
    return invocation->emulate ? launch_in_emulated_host(invocation, &options)
                               : launch_one(&policy, &options);
}

const struct command_spec start_command = {
    .name = "start",
    .usage = "[FLAGS]",
    .summary = "Start a sandbox that lasts, or with several -p a group, and print each name",
    .flags = flags,
    .run = start_main,
};
