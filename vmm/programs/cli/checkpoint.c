#include "host/checkpoints/checkpoint.h"
#include "host/checkpoints/gathering.h"
#include "host/control/client.h"
#include "host/control/registry.h"
#include "lib/formats/json.h"
#include "lib/formats/printing.h"
#include "programs/cli/cli.h"
#include "programs/cli/options.h"

static struct {
    bool list, remove;
} values;

static const struct flag checkpoint_flags[] = {
    {0, "list", NULL, "Print the tags of its checkpoints instead", FLAG_SWITCH, &values.list},
    {0, "remove", NULL, "Remove that checkpoint instead, or with no tag all", FLAG_SWITCH,
     &values.remove},
    JSON_FLAG,
    {0},
};
static const struct flag rollback_flags[] = {JSON_FLAG, {0}};

static bool list(const char *name, struct error *error)
{
    AUTO_STRINGS struct string_list names = {0}, tags = {0};
    string_list_add(&names, name);
    control_expand_groups(&names);
    if (!registry_check_name(names.items[0], error))
        return false;
    checkpoints_list(names.items[0], &tags);
    for (size_t i = 0; !options.json && i < tags.count; i++)
        puts(tags.items[i]);
    return options.json ? print_json(json_texts(&tags), error) : print_flush(error);
}

static bool remove_them(const char *name, const char *tag, struct error *error)
{
    AUTO_STRINGS struct string_list names = {0};
    string_list_add(&names, name);
    control_expand_groups(&names);
    for (size_t i = 0; i < names.count; i++)
        if (!checkpoint_remove(names.items[i], tag, error))
            return false;
    return checkpoints_sweep(error);
}

static bool take(const char *name, const char *given, struct error *error)
{
    GATHERING(gathering);
    AUTO_FREE char *moment = registry_invent_name("at");
    const char *tag = given ?: moment;
    if (!checkpoint_check_tag(tag, error) || !gathering_open(&gathering, name, false, error) ||
        (tag[0] == PASSING_TAG_MARK && !checkpoints_prune(false, error)))
        return false;
    const struct gathered *end = gathering.members + gathering.count;
    for (const struct gathered *member = gathering.members; member < end; member++)
        if (!checkpoint_may_replace(member->name, tag, record_text(member->description, "run"),
                                    error))
            return false;
    if (!gathering_save(&gathering, json_pack("{ss}", "checkpoint", tag), error))
        return false;
    for (const struct gathered *member = gathering.members; member < end; member++)
        if (!checkpoint_write(&member->snapshot, member->name, tag, moment, error))
            return false;
    return options.json ? print_json(json_pack("{ss}", "tag", tag), error) : print_line(tag, error);
}

static bool checkpoint_main(struct invocation *invocation, struct error *error)
{
    char **operands = invocation->operands.items;
    return values.list ? list(operands[0], error)
                       : (values.remove ? remove_them : take)(operands[0], operands[1], error);
}

static bool rollback_main(struct invocation *invocation, struct error *error)
{
    GATHERING(gathering);
    const char *tag = invocation->operands.items[1];
    return gathering_open(&gathering, invocation->operands.items[0], false, error) &&
           gathering_recall(&gathering, tag, error) &&
           gathering_roll_back(&gathering, tag, error) &&
           (!options.json || print_json(json_pack("{ss}", "tag", tag), error));
}

const struct command_spec checkpoint_command = {
    .name = "checkpoint",
    .usage = "[FLAGS] NAME [TAG]",
    .summary = "Keep this moment of a sandbox or a group in the store, and print its tag",
    .flags = checkpoint_flags,
    .operands = {1, 2},
    .is_forwarded = true,
    .run = checkpoint_main,
};

const struct command_spec rollback_command = {
    .name = "rollback",
    .usage = "[--json] NAME TAG",
    .summary = "Put a sandbox or a group back at a checkpoint; no tripwire or budget is undone",
    .flags = rollback_flags,
    .operands = {2, 2},
    .is_forwarded = true,
    .run = rollback_main,
};
