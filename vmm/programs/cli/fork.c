#include <string.h>

#include "host/checkpoints/checkpoint.h"
#include "host/checkpoints/gathering.h"
#include "host/control/registry.h"
#include "host/launch/group.h"
#include "host/launch/snapshots.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/formats/exact.h"
#include "lib/formats/json.h"
#include "lib/policy/reading.h"
#include "programs/cli/attach.h"
#include "programs/cli/cli.h"
#include "programs/cli/launch.h"
#include "programs/cli/members.h"
#include "programs/cli/options.h"
#include "programs/cli/policies.h"

enum { FORKS_MAX = 256 };

static const char *how_many;
static bool keeps_shares;

static const struct flag flags[] = {
    {'n', "count", "N", "How many (default: 1)", FLAG_VALUE, &how_many},
    SHARE_FLAG,
    {0, "same-shares", NULL, "Let them write to their parent's shares", FLAG_SWITCH, &keeps_shares},
    ATTACH_FLAG,
    JSON_FLAG,
    {0},
};

static bool read_parents_policy(const json_t *start, struct policy *policy,
                                struct start_options *own, struct string_list *targets,
                                struct error *error)
{
    AUTO_FREE char *text = NULL;
    if (!exact_text(json_object_get(start, "path"), &policy->file.path) ||
        !exact_text(json_object_get(start, "folder"), &policy->file.folder) ||
        !exact_text(json_object_get(start, "text"), &text) || !text ||
        !exact_text(json_object_get(start, "record"), (char **)&own->record) ||
        !exact_text(json_object_get(start, "replay"), (char **)&own->replay) ||
        !exact_texts(json_object_get(start, "outputs"), targets) ||
        !exact_texts(json_object_get(start, "labels"), &own->labels) ||
        !exact_texts(json_object_get(start, "ceilings"), &own->ceilings))
        return fail(error, "the sandbox's answer is malformed");
    buffer_add_text(&policy->file.text, text);
    policy->inputs_are_held = true;
    return policy_parse(policy, error) && (targets->count == policy->output_count ||
                                           fail(error, "the sandbox's answer is malformed"));
}

/* Forks that wrote to their parent's folder unasked would spoil each other's work. */
static bool take_shares(const json_t *start, struct policy *policy, struct error *error)
{
    for (size_t i = 0; i < policy->share_count; i++) {
        struct policy_share *share = &policy->shares[i];
        free(share->from);
        share->from = NULL;
        if (!share->is_writable || keeps_shares)
            exact_text(json_array_get(json_object_get(start, "shares"), i), &share->from);
    }
    for (size_t i = 0; i < options.shares.count; i++)
        if (!policy_set_share_path(policy, options.shares.items[i], error))
            return false;
    for (const struct policy_share *share = policy->shares;
         share < policy->shares + policy->share_count; share++)
        if (!share->from)
            return fail(error,
                        "[share %s] is writable, and a fork gets no copy of it; give --share "
                        "%s=PATH, or --same-shares",
                        share->name, share->name);
    return true;
}

/* Each fork's outputs go beside its parent's, with the fork's name after a dot. */
static void move_outputs(struct policy *policy, const struct string_list *targets, const char *name)
{
    for (size_t i = 0; i < policy->output_count; i++) {
        struct policy_output *output = &policy->outputs[i];
        const char *target = targets->items[i];
        bool is_file = policy_output_is_file(
            &(struct policy_output){.changes = output->changes, .to = (char *)target});
        const char *ending = is_file ? strrchr(target, '.') : target + strlen(target);
        free(output->to);
        output->to = heap_format("%.*s.%s%s", (int)(ending - target), target, name, ending);
    }
}

/* Gives a fork all that its parent was given. `rules` has room for each of them. */
static bool inherit(struct gathered *parent, const char *name, struct policy *policy,
                    struct start_options *start, struct rule_state *rules, struct error *error)
{
    AUTO_STRINGS struct string_list targets = {0};
    const json_t *given = parent->description;
    *policy = policy_default();
    *start = (struct start_options){.name = name, .snapshot = &parent->snapshot, .rules = rules};
    if (!read_parents_policy(given, policy, start, &targets, error) ||
        !take_shares(given, policy, error) ||
        !launch_adopt_snapshot(policy, &parent->snapshot, error))
        return false;
    for (size_t i = 0; i < policy->network.rule_count; i++) {
        const json_t *rule = json_array_get(json_object_get(given, "rules"), i);
        rules[i] = (struct rule_state){!json_is_false(json_object_get(rule, "closed")),
                                       (uint64_t)json_integer_value(json_object_get(rule, "sent"))};
    }
    move_outputs(policy, &targets, name);
    options.start.record = start->record;
    options.start.replay = start->replay;
    bool is_sound = policy_check_places(policy, false, error);
    start->reserved = options.start.reserved;
    return is_sound;
}

struct forks {
    struct string_list names;
    struct launch *launches;
    size_t count;
};

static int fork_sandbox(struct gathered *parent, struct forks *forks, struct error *error)
{
    for (; forks->count < forks->names.count; forks->count++) {
        AUTO_POLICY struct policy policy;
        struct start_options start;
        struct rule_state rules[POLICY_SECTIONS_MAX];
        if (!inherit(parent, forks->names.items[forks->count], &policy, &start, rules, error) ||
            !service_launch(&forks->launches[forks->count], &policy, &start, options.attach, error))
            break;
    }
    int status = forks->count < forks->names.count ? STATUS_FAILED : 0;
    if (status)
        say("%s", error->message);
    for (size_t i = 0; i < forks->count; i++)
        status = service_await(&forks->launches[i]) ?: launch_print(forks->names.items[i]) ?: status;
    return status;
}

static int fork_group(struct gathering *parents, const char *name, struct forks *forks,
                      struct error *error)
{
    static struct rule_state rules[GROUP_MEMBERS_MAX][POLICY_SECTIONS_MAX];
    struct start_options starts[GROUP_MEMBERS_MAX];
    AUTO_GROUP struct group group = NO_GROUP;
    bool is_sound = true;
    for (size_t i = 0; is_sound && i < parents->count; i++) {
        is_sound = inherit(&parents->members[i], name, &group.members[group.count++].policy,
                           &starts[i], rules[i], error);
        for (size_t j = 0; j < i; j++)
            starts[j].reserved = starts[i].reserved;
    }
    if (is_sound && group_arrange(&group, name, error))
        return launch_members(&group, starts, forks->launches, &forks->count);
    say("%s", error->message);
    return STATUS_FAILED;
}

/* A fork of a checkpoint has what its parent has read, counted and spent by now. */
static bool recall(struct gathering *parents, const char *tag, struct error *error)
{
    if (!gathering_recall(parents, tag, error))
        return false;
    for (struct gathered *parent = parents->members; parent < parents->members + parents->count;
         parent++)
        json_object_update(parent->snapshot.history,
                           json_object_get(parent->description, "history"));
    return true;
}

static bool fork_all(struct invocation *invocation, uint32_t count, struct error *error)
{
    GATHERING(parents);
    AUTO_FREE char *tag = NULL, *name = checkpoint_split(invocation->operands.items[0], &tag);
    static struct forks forks;
    while (forks.names.count < count) {
        AUTO_FREE char *invented = registry_invent_name(name);
        string_list_add(&forks.names, invented);
    }
    if (!gathering_open(&parents, name, !tag, error) ||
        !(tag ? recall(&parents, tag, error)
              : gathering_save(&parents, json_pack("{so}", "forks", json_texts(&forks.names)),
                               error)))
        return false;
    forks.launches = heap_zeroed(count * parents.count * sizeof *forks.launches);
    int status = parents.is_group ? 0 : fork_sandbox(parents.members, &forks, error);
    for (size_t i = 0; parents.is_group && status == 0 && i < count; i++)
        status = fork_group(&parents, forks.names.items[i], &forks, error);
    gathering_free(&parents);
    invocation->status =
        options.attach ? attach(forks.launches, forks.count, NULL, status) : status;
    return true;
}

static bool fork_main(struct invocation *invocation, struct error *error)
{
    uint32_t count;
    if (!parse_count(how_many ?: "1", 1, FORKS_MAX, &count))
        return fail(error, "-n %s is not a number of forks; give a whole number from 1 to %d",
                    how_many, FORKS_MAX);
    return invocation->emulate ? forward_to_emulated_host(invocation, options.attach, false, error)
                               : fork_all(invocation, count, error);
}

const struct command_spec fork_command = {
    .name = "fork",
    .usage = "[FLAGS] NAME",
    .summary = "Start copies of a running sandbox or group, and print their names",
    .notes = "With NAME:TAG, they are copies of that checkpoint.",
    .flags = flags,
    .operands = {1, 1},
    .run = fork_main,
};
