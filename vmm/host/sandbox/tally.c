#include "host/sandbox/tally.h"

#include <sys/param.h>

void tally_add_wires(struct tally *tally, const struct tripwire_policy *tripwires, bool imposed)
{
    for (size_t i = 0; i < tripwires->wire_count; i++)
        *ARRAY_PUSH(tally->wires, tally->wire_count) =
            (struct wire){.declared = &tripwires->wires[i], .imposed = imposed};
}

void tally_free(struct tally *tally)
{
    free(tally->wires);
    json_decref(tally->counts);
    *tally = (struct tally){0};
}

uint64_t tally_count(const struct tally *tally, enum trigger_kind kind, const char *subject)
{
    const json_t *of_kind = json_object_get(tally->counts, trigger_kind_name(kind));
    return (uint64_t)json_integer_value(json_object_get(of_kind, subject ?: ""));
}

void tally_raise(struct tally *tally, enum trigger_kind kind, const char *subject, uint64_t count)
{
    uint64_t before = tally_count(tally, kind, subject);
    count = MIN(count, UINT32_MAX);
    if (count <= before)
        return;
    const char *name = trigger_kind_name(kind);
    tally->counts = tally->counts ?: json_object();
    if (!json_object_get(tally->counts, name))
        json_object_set_new(tally->counts, name, json_object());
    json_object_set_new(json_object_get(tally->counts, name), subject ?: "",
                        json_integer((json_int_t)count));
    for (struct wire *wire = tally->wires; wire < tally->wires + tally->wire_count; wire++)
        if (trigger_matches(&wire->declared->when, kind, subject))
            wire->seen += count - before;
}

struct wire *tally_take_due(struct tally *tally)
{
    for (struct wire *wire = tally->wires; wire < tally->wires + tally->wire_count; wire++) {
        if (!wire->fired && wire->seen >= wire->declared->count) {
            wire->fired = true;
            return wire;
        }
    }
    return NULL;
}

bool tally_awaits(const struct tally *tally, enum trigger_kind kind, const char *subject)
{
    for (const struct wire *wire = tally->wires; wire < tally->wires + tally->wire_count; wire++)
        if (!wire->fired && trigger_matches(&wire->declared->when, kind, subject))
            return true;
    return false;
}

enum fate tally_default_fate(const struct tally *tally, enum trigger_kind kind, const char *subject)
{
    for (const struct wire *wire = tally->wires; wire < tally->wires + tally->wire_count; wire++)
        if (!wire->imposed && trigger_matches(&wire->declared->when, kind, subject))
            return FATE_GOES_ON;
    return trigger_default_fate(kind);
}

/* With its actions in it, a tripwire that was made stricter is another one. */
static char *wire_key(const struct wire *wire)
{
    AUTO_FREE char *when = trigger_text(&wire->declared->when);
    return heap_format("%s %s %s %u", wire->imposed ? "ceiling" : "policy", wire->declared->name,
                       when, wire->declared->does.fate);
}

json_t *tally_save(const struct tally *tally)
{
    json_t *fired = json_object();
    for (const struct wire *wire = tally->wires; wire < tally->wires + tally->wire_count; wire++) {
        AUTO_FREE char *key = wire_key(wire);
        if (wire->fired)
            json_object_set_new(fired, key, json_true());
    }
    return json_pack("{sO? so}", "counts", tally->counts, "fired", fired);
}

void tally_restore(struct tally *tally, const json_t *saved)
{
    for (enum trigger_kind kind = TRIGGER_NONE + 1; kind < TRIGGER_KIND_COUNT; kind++) {
        json_t *of_kind =
            json_object_get(json_object_get(saved, "counts"), trigger_kind_name(kind));
        const char *subject;
        json_t *count;
        json_object_foreach(of_kind, subject, count)
        {
            tally_raise(tally, kind, *subject ? subject : NULL,
                        (uint64_t)json_integer_value(count));
        }
    }
    for (struct wire *wire = tally->wires; wire < tally->wires + tally->wire_count; wire++) {
        AUTO_FREE char *key = wire_key(wire);
        wire->fired = wire->seen >= wire->declared->count &&
                      json_object_get(json_object_get(saved, "fired"), key);
    }
}
