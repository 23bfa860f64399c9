#include <string.h>

#include "host/control/registry.h"
#include "host/launch/snapshots.h"
#include "lib/formats/exact.h"
#include "lib/formats/json.h"
#include "lib/policy/reading.h"
#include "programs/cli/attach.h"
#include "programs/cli/cli.h"
#include "programs/cli/launch.h"
#include "programs/cli/options.h"
#include "programs/cli/policies.h"

enum { FORKS_MAX = 256 };

static const char *how_many;

static const struct flag flags[] = {
    {'n', "count", "N", "How many (default: 1)", FLAG_VALUE, &how_many},
    SHARE_FLAG,
    ATTACH_FLAG,
    JSON_FLAG,
    {0},
};

static bool read_parents_policy(const json_t *start, struct policy *policy,
                                struct string_list *targets, struct error *error)
{
    AUTO_FREE char *text = NULL;
    if (!exact_text(json_object_get(start, "path"), &policy->file.path) ||
        !exact_text(json_object_get(start, "folder"), &policy->file.folder) ||
        !exact_text(json_object_get(start, "text"), &text) || !text ||
        !exact_text(json_object_get(start, "record"), (char **)&options.start.record) ||
        !exact_text(json_object_get(start, "replay"), (char **)&options.start.replay) ||
        !exact_texts(json_object_get(start, "outputs"), targets) ||
        !exact_texts(json_object_get(start, "labels"), &options.start.labels) ||
        !exact_texts(json_object_get(start, "ceilings"), &options.start.ceilings))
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
        if (!share->is_writable)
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
                        "%s=PATH, which may be its parent's folder",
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

static bool fork_all(struct invocation *invocation, const struct string_list *names,
                     struct error *error)
{
    AUTO_SNAPSHOT struct snapshot snapshot = NO_SNAPSHOT;
    AUTO_POLICY struct policy policy = policy_default();
    AUTO_STRINGS struct string_list targets = {0};
    json_auto_t *answer =
        launch_take_snapshot(invocation->operands.items[0],
                             json_pack("{so}", "forks", json_texts(names)), &snapshot, error);
    if (!answer ||
        !read_parents_policy(json_object_get(answer, "start"), &policy, &targets, error) ||
        !take_shares(json_object_get(answer, "start"), &policy, error) ||
        !launch_adopt_snapshot(&policy, &snapshot, error))
        return false;
    struct rule_state rules[POLICY_SECTIONS_MAX];
    for (size_t i = 0; i < policy.network.rule_count; i++) {
        const json_t *rule =
            json_array_get(json_object_get(json_object_get(answer, "start"), "rules"), i);
        rules[i] = (struct rule_state){!json_is_false(json_object_get(rule, "closed")),
                                       (uint64_t)json_integer_value(json_object_get(rule, "sent"))};
    }

    struct launch launches[FORKS_MAX];
    size_t launched = 0;
    for (; launched < names->count; launched++) {
        move_outputs(&policy, &targets, names->items[launched]);
        if (!policy_check_places(&policy, false, error))
            break;
        struct start_options start = options.start;
        start.name = names->items[launched];
        start.snapshot = &snapshot;
        start.rules = rules;
        if (!service_launch(&launches[launched], &policy, &start, options.attach, error))
            break;
    }
    if (launched < names->count)
        complain(invocation, error);
    int status = invocation->status;
    for (size_t i = 0; i < launched; i++)
        status = service_await(&launches[i]) ?: launch_print(names->items[i]) ?: status;
    invocation->status = options.attach ? attach(launches, launched, &snapshot, status) : status;
    return true;
}

static bool fork_main(struct invocation *invocation, struct error *error)
{
    AUTO_STRINGS struct string_list names = {0};
    uint32_t count;
    if (!parse_count(how_many ?: "1", 1, FORKS_MAX, &count))
        return fail(error, "-n %s is not a number of forks; give a whole number from 1 to %d",
                    how_many, FORKS_MAX);
    while (names.count < count) {
        AUTO_FREE char *name = registry_invent_name(invocation->operands.items[0]);
        string_list_add(&names, name);
    }
    return invocation->emulate ? forward_to_emulated_host(invocation, options.attach, false, error)
                               : fork_all(invocation, &names, error);
}

const struct command_spec fork_command = {
    .name = "fork",
    .usage = "[-n N] [--share NAME=PATH] [--attach] [--json] NAME",
    .summary = "Start copies of a running sandbox, with its processes, and print their names",
    .flags = flags,
    .operands = {1, 1},
    .run = fork_main,
};
