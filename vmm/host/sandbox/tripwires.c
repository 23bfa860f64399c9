#include "host/sandbox/tripwires.h"

#include <string.h>

#include "host/sandbox/firing.h"
#include "host/sandbox/history.h"
#include "lib/formats/json.h"

#define CLOSE_TIME_MAX (60 * SECOND)

_Static_assert(POLICY_SECTIONS_MAX <= 64, "each input has a bit");

static bool is_declared_canary(const struct policy *policy, const char *name)
{
    for (size_t i = 0; i < policy->tripwires.canary_count; i++)
        if (strcmp(policy->tripwires.canaries[i].name, name) == 0)
            return true;
    return false;
}

/* The inputs whose next read could still fire something. */
static uint64_t inputs_to_watch(const struct tripwires *tripwires)
{
    const struct tally *tally = &tripwires->tally;
    uint64_t chosen = 0;
    for (size_t i = 0; i < tripwires->plan->input_count; i++) {
        const char *canary = canary_name_of(&tripwires->plan->inputs[i]);
        if (canary ? is_declared_canary(tripwires->plan->policy, canary) ||
                         tally_awaits(tally, TRIGGER_CANARY, canary)
                   : tally_awaits(tally, TRIGGER_READ, tripwires->plan->inputs[i].name))
            chosen |= UINT64_C(1) << i;
    }
    return chosen;
}

bool tripwires_arm(struct tripwires *tripwires, struct error *error)
{
    tally_add_wires(&tripwires->tally, &tripwires->plan->policy->tripwires, false);
    tally_add_wires(&tripwires->tally, &tripwires->plan->imposed, true);
    tripwires->watched = inputs_to_watch(tripwires);
    if (!watch_open(&tripwires->watch, tripwires->plan->inputs, tripwires->plan->input_count,
                    tripwires->watched, error))
        return false;
    if (tripwires->plan->origin.history)
        history_replay(tripwires, tripwires->plan->origin.history);
    return true;
}

void tripwires_close(struct tripwires *tripwires)
{
    tally_free(&tripwires->tally);
    watch_close(&tripwires->watch);
    free(tripwires->snapshot);
    string_list_free(&tripwires->unwatched);
    json_decref(tripwires->fired);
}

static void hear_of_file(struct tripwires *tripwires, struct watched_file *file, int64_t stop_time)
{
    const struct packed_input *input = &tripwires->plan->inputs[file->input];
    const char *canary = canary_name_of(input);
    const char *path = canary ? input->path : input->map.extents[file->extent].path;
    if (file->read || (!canary && !tally_awaits(&tripwires->tally, TRIGGER_READ, input->name)))
        return;
    file->read = true;
    trip_record(tripwires, canary ? "canary" : "read",
                json_pack("{so so}", canary ? "canary" : "input", json_text(canary ?: input->name),
                          "path", json_text(path)));
    AUTO_FREE char *what = canary
                               ? heap_format("the task read the decoy %s", path)
                               : heap_format("the task read %s of [input %s]", path, input->name);
    trip_add(tripwires, &(struct trip){canary ? TRIGGER_CANARY : TRIGGER_READ,
                                       canary ?: input->name, what, stop_time, false});
}

static void hear_of_fault(struct tripwires *tripwires, const struct monitor_report *report)
{
    AUTO_FREE char *device = vm_device_name(tripwires->vm, report->device);
    AUTO_FREE char *what = heap_format("device fault on %s: %s", device, report->text);
    trip_record(
        tripwires, "device_fault",
        json_pack("{so so}", "device", json_text(device), "reason", json_text(report->text)));
    trip_add(tripwires,
             &(struct trip){TRIGGER_DEVICE_FAULT, NULL, what,
                            tripwires->vm->duties.holds_faults ? report->stop_time : -1, false});
}

static void hear_alarm(struct tripwires *tripwires, const struct monitor_report *report)
{
    struct watch *watch = &tripwires->watch;
    if (report->event == MONITOR_DEVICE_FAULT)
        hear_of_fault(tripwires, report);
    else
        FOR_EACH_WATCHED (i, watch->table, report->start, report->end)
            hear_of_file(tripwires, &watch->files[i], report->stop_time);
}

static void let_go_on(struct tripwires *tripwires, const struct monitor_report *report)
{
    uint64_t released = tripwires->watched & ~inputs_to_watch(tripwires);
    tripwires->watched &= ~released;
    watch_release_inputs(&tripwires->watch, released);
    watch_release_range(&tripwires->watch, report->start, report->end);

    vm_answer_alarm(tripwires->vm);
}

void tripwires_watch(const struct tripwires *tripwires, struct turn *turn)
{
    if (tripwires->vm->has_alarm)
        turn_wake_at(turn, tripwires->close_by);
}

void tripwires_hear_monitor(struct tripwires *tripwires)
{
    if (!tripwires->vm->alarm_is_new)
        return;
    tripwires->vm->alarm_is_new = false;
    hear_alarm(tripwires, &tripwires->vm->alarm);
    tripwires->close_by = deadline_after(CLOSE_TIME_MAX);
}

void tripwires_answer_monitor(struct tripwires *tripwires)
{
    if (!tripwires->vm->has_alarm)
        return;
    if (tripwires->audit->broken || tripwires->fate >= FATE_KILL)
        vm_end(tripwires->vm, tripwires->ending->outcome);
    else if (gateway_has_obeyed(tripwires->gateway))
        let_go_on(tripwires, &tripwires->vm->alarm);
    else if (clock_now() >= tripwires->close_by)
        gateway_fail(tripwires->gateway, &(struct error){"the gateway does not answer"});
}

void tripwires_hear_gateway(void *context, const struct gateway_event *event)
{
    struct tripwires *tripwires = context;
    const struct network_policy *network = &tripwires->plan->policy->network;
    AUTO_FREE char *what = NULL;
    if (event->kind == GATEWAY_MISUSE) {
        what = heap_format("the task tried to send [secret %s] to %s, which is not its host",
                           network->secrets[event->secret].name, event->host);
        trip_add(tripwires, &(struct trip){TRIGGER_SECRET_MISUSE, NULL, what, -1, false});
    } else if (event->kind == GATEWAY_DENIED) {
        what = heap_format("the task was denied %s: %s", event->host[0] ? event->host : "a packet",
                           event->text);
        trip_add(tripwires, &(struct trip){TRIGGER_DENIED, NULL, what, -1, false});
        if (event->denial == DENIED_BUDGET && event->rule != GATEWAY_NO_RULE)
            trip_raise(
                tripwires,
                &(struct trip){TRIGGER_BUDGET, network->rules[event->rule].name, what, -1, false},
                1);
    }
}

void tripwires_hear_attempt(struct tripwires *tripwires, const char *what, uint32_t count)
{
    trip_raise(tripwires, &(struct trip){TRIGGER_DENIED, NULL, what, -1, true},
               tally_count(&tripwires->tally, TRIGGER_DENIED, NULL) + count);
}
