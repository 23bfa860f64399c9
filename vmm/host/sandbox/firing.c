#include "host/sandbox/firing.h"

#include <signal.h>
#include <string.h>

#include "host/sandbox/notify.h"
#include "lib/formats/json.h"

void trip_record(struct tripwires *tripwires, const char *event, json_t *fields)
{
    struct error error;
    if (!audit_log_write(tripwires->audit, event, fields, &error))
        ending_force(tripwires->ending, outcome_of_error(&error));
}

void trip_close(struct tripwires *tripwires, const struct actions *actions)
{
    const struct network_policy *network = &tripwires->plan->policy->network;
    tripwires->closed_all |= actions->closes_all;
    if (actions->closes_all)
        gateway_cut_links(tripwires->gateway);
    for (size_t i = 0; i < network->rule_count; i++)
        if (actions_close(actions, network->rules[i].name))
            gateway_seal_rule(tripwires->gateway, i);
}

/* The guest and its traffic stop now. The rest waits for the end of the turn, in which another
 * tripwire may yet ask for a snapshot. */
static void doom(struct tripwires *tripwires, enum fate fate, const char *name,
                 struct outcome outcome)
{
    if (fate <= tripwires->fate || tripwires->fate_is_met)
        return;
    tripwires->fate = fate;
    tripwires->decisive = name;
    ending_overrule(tripwires->ending, outcome);
    if (tripwires_need_orders(tripwires))
        vm_hold(tripwires->vm);
    else
        vm_signal(tripwires->vm, SIGKILL);
    gateway_kill(tripwires->gateway);
}

static void notify(struct tripwires *tripwires, const struct policy_tripwire *wire, json_t *fields)
{
    const struct audit_log *audit = tripwires->audit;
    json_auto_t *event =
        json_pack("{ss so ss ss? so so ss}", "event", "tripwire", "time",
                  json_time(clock_read(CLOCK_REALTIME)), "run", audit->run_id, "name",
                  tripwires->plan->name, "labels", labels_json(&tripwires->plan->labels),
                  "audit_log", json_text(audit->path), "audit_hash", audit->head.hex);
    json_object_update(event, fields);
    struct error error;
    bool started = notify_start(wire->notify, event, &error);
    trip_record(tripwires, "notify",
                json_pack("{ss so so}", "tripwire", wire->name, "program", json_text(wire->notify),
                          "reason", json_text(started ? NULL : error.message)));
}

char *fired_text(const json_t *fired)
{
    const json_t *actions = json_object_get(fired, "do");
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, json_string_value(json_object_get(fired, "reason")));
    for (size_t i = 0; i < json_array_size(actions); i++) {
        buffer_add_text(&text, i ? ", " : " (");
        buffer_add_text(&text, json_string_value(json_array_get(actions, i)));
    }
    return heap_format("%s)", buffer_text(&text));
}

void trip_tell(const struct tripwires *tripwires, const char *words)
{
    const struct traffic *traffic = &tripwires->gateway->traffic;
    AUTO_FREE char *line = heap_format("cordon: %s\n", words);
    if (traffic->listener)
        traffic->listener(traffic->context, line, strlen(line));
}

/* A default has no name. */
static void fire(struct tripwires *tripwires, const struct wire *wire, const struct trip *trip)
{
    const struct policy_tripwire *declared = wire->declared;
    AUTO_FREE char *when = trigger_text(&declared->when);
    struct outcome outcome =
        declared->name ? outcome_of_host(OUTCOME_TRIPWIRE, "[tripwire %s]%s: %s", declared->name,
                                         wire->imposed ? " of the ceiling" : "", trip->what)
                       : outcome_of_host(OUTCOME_TRIPWIRE, "%s: %s", when, trip->what);
    outcome.by_guest = trip->by_guest;
    if (declared->does.fate >= FATE_KILL)
        doom(tripwires, declared->does.fate, declared->name, outcome);
    trip_close(tripwires, &declared->does);

    AUTO_STRINGS struct string_list actions = {0};
    actions_texts(&declared->does, &actions);
    json_auto_t *fields = json_pack(
        "{ss? sb so sI so so ss so}", "tripwire", declared->name, "ceiling", wire->imposed, "when",
        json_text(when), "count", (json_int_t)wire->seen, "do", json_texts(&actions), "reason",
        json_text(outcome.reason.message), "reported_by", trip->by_guest ? "guest" : "host",
        "stop_us", trip->stop_time < 0 ? json_null() : json_integer(trip->stop_time / 1000));
    tripwires->fired = tripwires->fired ?: json_array();
    json_array_append(tripwires->fired, fields);
    trip_record(tripwires, "tripwire", json_copy(fields));
    if (declared->notify)
        notify(tripwires, declared, fields);
    AUTO_FREE char *words = fired_text(fields);
    trip_tell(tripwires, words);
}

static void fire_due(struct tripwires *tripwires, const struct trip *trip)
{
    for (struct wire *wire; (wire = tally_take_due(&tripwires->tally));)
        fire(tripwires, wire, trip);
}

void trip_raise(struct tripwires *tripwires, const struct trip *trip, uint64_t count)
{
    struct tally *tally = &tripwires->tally;
    if (count <= tally_count(tally, trip->kind, trip->subject))
        return;
    tally_raise(tally, trip->kind, trip->subject, count);
    struct policy_tripwire by_default = {.when = {trip->kind, (char *)trip->subject},
                                         .does.fate =
                                             tally_default_fate(tally, trip->kind, trip->subject)};
    if (by_default.does.fate == FATE_KILL)
        fire(tripwires, &(struct wire){.declared = &by_default, .seen = count}, trip);
    fire_due(tripwires, trip);
}

void trip_add(struct tripwires *tripwires, const struct trip *trip)
{
    trip_raise(tripwires, trip, tally_count(&tripwires->tally, trip->kind, trip->subject) + 1);
}

void trip_catch_up(struct tripwires *tripwires)
{
    fire_due(tripwires,
             &(struct trip){.what = "its count was reached before the snapshot", .stop_time = -1});
}
