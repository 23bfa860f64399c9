#include "lib/policy/tripwires.h"

#include <string.h>

static const struct {
    const char *name;
    const char *section; /* that its subject names; NULL if it takes none */
    enum fate by_default;
} kinds[TRIGGER_KIND_COUNT] = {
    [TRIGGER_READ] = {"read", "input", FATE_GOES_ON},
    [TRIGGER_CANARY] = {"canary", "canary", FATE_KILL},
    [TRIGGER_DENIED] = {"denied", NULL, FATE_GOES_ON},
    [TRIGGER_BUDGET] = {"budget", "egress", FATE_GOES_ON},
    [TRIGGER_SECRET_MISUSE] = {"secret-misuse", NULL, FATE_KILL},
    [TRIGGER_DEVICE_FAULT] = {"device-fault", NULL, FATE_KILL},
};

static const char *const fate_names[] = {
    [FATE_GOES_ON] = "log", [FATE_KILL] = "kill", [FATE_FREEZE] = "freeze"};

const char *trigger_kind_name(enum trigger_kind kind)
{
    return kinds[kind].name;
}

const char *trigger_section(enum trigger_kind kind)
{
    return kinds[kind].section;
}

const char *fate_name(enum fate fate)
{
    return fate_names[fate];
}

enum fate trigger_default_fate(enum trigger_kind kind)
{
    return kinds[kind].by_default;
}

bool trigger_matches(const struct trigger *trigger, enum trigger_kind kind, const char *subject)
{
    return trigger->kind == kind &&
           (!trigger->subject || (subject && strcmp(trigger->subject, subject) == 0));
}

bool actions_close(const struct actions *actions, const char *rule)
{
    return actions->closes_all || string_list_has(&actions->closes, rule);
}

char *trigger_text(const struct trigger *trigger)
{
    return heap_format("%s%s%s", kinds[trigger->kind].name, trigger->subject ? ":" : "",
                       trigger->subject ?: "");
}

void actions_texts(const struct actions *actions, struct string_list *texts)
{
    if (actions->closes_all)
        string_list_add(texts, "close:all");
    for (size_t i = 0; i < actions->closes.count; i++) {
        AUTO_FREE char *text = heap_format("close:%s", actions->closes.items[i]);
        string_list_add(texts, text);
    }
    if (actions->fate != FATE_UNSET)
        string_list_add(texts, fate_names[actions->fate]);
}

void tripwire_policy_free(struct tripwire_policy *tripwires)
{
    for (size_t i = 0; i < tripwires->canary_count; i++) {
        free(tripwires->canaries[i].name);
        free(tripwires->canaries[i].path);
        string_list_free(&tripwires->canaries[i].text);
    }
    for (size_t i = 0; i < tripwires->wire_count; i++) {
        free(tripwires->wires[i].name);
        free(tripwires->wires[i].when.subject);
        string_list_free(&tripwires->wires[i].does.closes);
        free(tripwires->wires[i].notify);
    }
    free(tripwires->canaries);
    free(tripwires->wires);
    *tripwires = (struct tripwire_policy){0};
}
