#include "lib/policy/tripwire_sections.h"

#include <string.h>

#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/values.h"

enum { COUNT_MAX = 1000000 };

/* Of WORD or WORD:NAME, returns the word as a new string. The name is NULL with no colon. */
static char *split_at_colon(const char *value, const char **name)
{
    size_t length = strcspn(value, ":");
    *name = value[length] ? value + length + 1 + strspn(value + length + 1, " \t") : NULL;
    while (length > 0 && strchr(" \t", value[length - 1]))
        length--;
    return heap_format("%.*s", (int)length, value);
}

static bool value_when(const char *value, void *field, const struct ini_file *file,
                       struct error *error)
{
    struct trigger *trigger = field;
    const char *subject;
    AUTO_FREE char *word = split_at_colon(value, &subject);
    struct suggestion suggestion = {.typed = word};
    for (enum trigger_kind kind = TRIGGER_NONE + 1; kind < TRIGGER_KIND_COUNT; kind++) {
        suggestion_offer(&suggestion, trigger_kind_name(kind));
        if (strcasecmp(word, trigger_kind_name(kind)) != 0)
            continue;
        if (subject && !trigger_section(kind))
            return fail(error, "%s takes no name; write just %s", word, trigger_kind_name(kind));
        if (subject && !*subject)
            return fail(error, "%s has no name after its colon; give that of an [%s]", value,
                        trigger_section(kind));
        *trigger = (struct trigger){kind, subject ? heap_string(subject) : NULL};
        return true;
    }
    if (suggestion.best)
        return fail(error, "there is no event %s; did you mean %s?", word, suggestion.best);
    return fail(error,
                "there is no event %s; write one of read:INPUT, canary:NAME, denied, budget:RULE, "
                "secret-misuse and device-fault",
                value);
}

static bool value_do(const char *value, void *field, const struct ini_file *file,
                     struct error *error)
{
    struct actions *actions = field;
    const char *rule;
    AUTO_FREE char *word = split_at_colon(value, &rule);
    if (strcasecmp(word, "close") == 0 && rule && *rule && !strpbrk(rule, ", \t")) {
        if (strcasecmp(rule, "all") == 0)
            actions->closes_all = true;
        else if (actions->closes.count == POLICY_SECTIONS_MAX)
            return fail(error, "it closes more rules than a policy can have; write close:all");
        else if (!actions_close(actions, rule))
            string_list_add(&actions->closes, rule);
        return true;
    }
    for (enum fate fate = FATE_GOES_ON; !rule && fate < FATE_FREEZE + 1; fate++) {
        if (strcasecmp(word, fate_name(fate)) != 0)
            continue;
        if (actions->fate != FATE_UNSET)
            return fail(error, "the tripwire has both %s and %s; keep one of the two",
                        fate_name(actions->fate), word);
        actions->fate = fate;
        return true;
    }
    return fail(error,
                "%s is not an action; write close:RULE, close:all, log, freeze or kill, each on a "
                "line of its own",
                value);
}

static bool value_count(const char *value, void *field, const struct ini_file *file,
                        struct error *error)
{
    return parse_count(value, 1, COUNT_MAX, field) ||
           fail(error, "%s is not a count; give a number from 1 to %d", value, COUNT_MAX);
}

static bool value_line(const char *value, void *field, const struct ini_file *file,
                       struct error *error)
{
    string_list_add(field, value);
    return true;
}

const struct key_spec canary_keys[] = {
    KEY(policy_canary, "path", path, value_guest_path),
    LIST(policy_canary, "text", text, value_line),
    {0},
};

const struct key_spec tripwire_keys[] = {
    KEY(policy_tripwire, "when", when, value_when),
    KEY(policy_tripwire, "count", count, value_count),
    LIST(policy_tripwire, "do", does, value_do),
    KEY(policy_tripwire, "notify", notify, value_host_path),
    {0},
};

void *add_canary(void *document, const char *name, unsigned line, struct error *error)
{
    struct tripwire_policy *tripwires = &((struct policy *)document)->tripwires;
    if (!section_has_room(tripwires->canary_count, error))
        return NULL;
    struct policy_canary *canary = ARRAY_PUSH(tripwires->canaries, tripwires->canary_count);
    *canary = (struct policy_canary){.name = heap_string(name), .line = line};
    return canary;
}

void *add_tripwire(void *document, const char *name, unsigned line, struct error *error)
{
    struct tripwire_policy *tripwires = &((struct policy *)document)->tripwires;
    if (!section_has_room(tripwires->wire_count, error))
        return NULL;
    struct policy_tripwire *wire = ARRAY_PUSH(tripwires->wires, tripwires->wire_count);
    *wire = (struct policy_tripwire){.name = heap_string(name), .line = line, .count = 1};
    return wire;
}

bool canaries_have_room(const struct policy *policy, struct error *error)
{
    return policy->input_count + policy->tripwires.canary_count <= POLICY_SECTIONS_MAX ||
           fail(error, "a sandbox has at most %d inputs and canaries together; merge some inputs",
                POLICY_SECTIONS_MAX);
}

static bool check_canary(const struct policy *policy, const struct policy_canary *canary,
                         struct error *error)
{
    if (!canaries_have_room(policy, error))
        return false;
    if (!canary->path)
        return fail(error,
                    "[canary %s] has no `path`; say where the guest finds it, as in `path = "
                    "/srv/answers.json`",
                    canary->name);
    for (const struct policy_canary *other = policy->tripwires.canaries; other < canary; other++)
        if (path_within(other->path, canary->path) || path_within(canary->path, other->path))
            return fail(error, "[canary %s] and [canary %s] overlap; give each a path of its own",
                        other->name, canary->name);
    for (size_t i = 0; i < policy->input_count; i++)
        if (path_within(policy->inputs[i].path, canary->path))
            return fail(error, "[canary %s] would hide [input %s]; give it a path of its own",
                        canary->name, policy->inputs[i].name);
    for (size_t i = 0; i < policy->output_count; i++) {
        const struct policy_output *output = &policy->outputs[i];
        if (output->path &&
            (path_within(canary->path, output->path) || path_within(output->path, canary->path)))
            return fail(error,
                        "[canary %s] overlaps [output %s], whose copying would read it; give it a "
                        "path outside %s",
                        canary->name, output->name, output->path);
    }
    return true;
}

static bool has_subject(const struct policy *policy, const struct trigger *when)
{
    bool found = false;
    for (size_t i = 0; i < policy->input_count; i++)
        found |= trigger_matches(when, TRIGGER_READ, policy->inputs[i].name);
    for (size_t i = 0; i < policy->share_count; i++)
        found |= trigger_matches(when, TRIGGER_READ, policy->shares[i].name);
    for (size_t i = 0; i < policy->tripwires.canary_count; i++)
        found |= trigger_matches(when, TRIGGER_CANARY, policy->tripwires.canaries[i].name);
    for (size_t i = 0; i < policy->network.rule_count; i++)
        found |= policy->network.rules[i].send &&
                 trigger_matches(when, TRIGGER_BUDGET, policy->network.rules[i].name);
    return found;
}

/* A tripwire that could never fire, or closes nothing, is a slip that would go unseen. */
static bool check_names(const struct policy *policy, const struct policy_tripwire *wire,
                        struct error *error)
{
    const char *section = trigger_section(wire->when.kind);
    if (section && !has_subject(policy, &wire->when))
        return fail(error,
                    "[tripwire %s] could never fire, as there is no [%s%s%s]%s; correct its `when`",
                    wire->name, section, wire->when.subject ? " " : "", wire->when.subject ?: "",
                    wire->when.kind == TRIGGER_BUDGET ? " with a `send`" : "");
    for (size_t i = 0; i < wire->does.closes.count; i++)
        if (!network_find_rule(&policy->network, wire->does.closes.items[i]))
            return fail(error,
                        "[tripwire %s] closes [egress %s], but there is none; name a rule of this "
                        "policy, or write close:all",
                        wire->name, wire->does.closes.items[i]);
    return true;
}

static bool check_tripwire(const struct policy_tripwire *wire, struct error *error)
{
    const struct actions *does = &wire->does;
    enum trigger_kind kind = wire->when.kind;
    if (kind == TRIGGER_NONE)
        return fail(error, "[tripwire %s] has no `when`; add one, as in `when = denied`",
                    wire->name);
    if (does->fate == FATE_UNSET && !does->closes_all && does->closes.count == 0)
        return fail(error, "[tripwire %s] has no `do`; add one, as in `do = kill` or `do = log`",
                    wire->name);
    bool happens_once = wire->when.subject && (kind == TRIGGER_CANARY || kind == TRIGGER_BUDGET);
    return wire->count == 1 || !happens_once ||
           fail(error, "[tripwire %s] could never fire, as its event comes once; remove `count`",
                wire->name);
}

bool tripwire_sections_finish(const struct policy *policy, bool is_ceiling, struct error *error)
{
    const struct tripwire_policy *tripwires = &policy->tripwires;
    for (size_t i = 0; i < tripwires->canary_count; i++)
        if (!check_canary(policy, &tripwires->canaries[i], error))
            return fail_at(error, &policy->file, tripwires->canaries[i].line);
    for (size_t i = 0; i < tripwires->wire_count; i++) {
        const struct policy_tripwire *wire = &tripwires->wires[i];
        if (!check_tripwire(wire, error) || (!is_ceiling && !check_names(policy, wire, error)))
            return fail_at(error, &policy->file, wire->line);
    }
    return true;
}
