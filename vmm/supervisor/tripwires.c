#include "supervisor/tripwires.h"

#include <string.h>

#include "base/path.h"
#include "image/canary.h"
#include "supervisor/capture.h"
#include "supervisor/firing.h"
#include "supervisor/history.h"
#include "supervisor/notify.h"

#define CLOSE_TIME_MAX (60 * SECOND)

_Static_assert(POLICY_SECTIONS_MAX <= 64, "each input has a bit");

static bool check_notify(const struct policy *policy, const char *program, struct error *error)
{
    AUTO_FREE char *resolved = path_resolve(program);
    for (size_t i = 0; resolved && i < policy->output_count; i++)
        if (policy->outputs[i].to && path_within(resolved, policy->outputs[i].to))
            return fail(error, "the task could write %s; keep it apart from [output %s]", program,
                        policy->outputs[i].name);
    return notify_check(program, error);
}

bool tripwires_prepare(struct sandbox *sandbox, struct error *error)
{
    struct tally *tally = &sandbox->tripwires.tally;
    for (size_t i = 0; sandbox->options->stands_in_for && i < sandbox->tripwires.imposed.wire_count;
         i++)
        sandbox->tripwires.imposed.wires[i].count = UINT32_MAX;
    tally_add_wires(tally, &sandbox->policy->tripwires, false);
    tally_add_wires(tally, &sandbox->tripwires.imposed, true);
    for (size_t i = 0; i < tally->wire_count; i++) {
        const struct policy_tripwire *wire = tally->wires[i].declared;
        if (wire->notify && !check_notify(sandbox->policy, wire->notify, error))
            return fail_within(error, "[tripwire %s]", wire->name);
    }
    return true;
}

static bool is_declared_canary(const struct policy *policy, const char *name)
{
    for (size_t i = 0; i < policy->tripwires.canary_count; i++)
        if (strcmp(policy->tripwires.canaries[i].name, name) == 0)
            return true;
    return false;
}

/* The inputs whose next read could still fire something. */
static uint64_t inputs_to_watch(const struct sandbox *sandbox)
{
    const struct tally *tally = &sandbox->tripwires.tally;
    uint64_t chosen = 0;
    for (size_t i = 0; i < sandbox->input_count; i++) {
        const char *canary = canary_name_of(&sandbox->inputs[i]);
        if (canary ? is_declared_canary(sandbox->policy, canary) ||
                         tally_awaits(tally, TRIGGER_CANARY, canary)
                   : tally_awaits(tally, TRIGGER_READ, sandbox->inputs[i].name))
            chosen |= UINT64_C(1) << i;
    }
    return chosen;
}

bool tripwires_arm(struct sandbox *sandbox, struct error *error)
{
    struct tripwires *tripwires = &sandbox->tripwires;
    tripwires->watched = inputs_to_watch(sandbox);
    if (!watch_open(&tripwires->watch, sandbox->inputs, sandbox->input_count, tripwires->watched,
                    error))
        return false;
    if (sandbox->options->snapshot)
        history_replay(sandbox, sandbox->options->snapshot->history);
    return true;
}

void tripwires_close(struct tripwires *tripwires)
{
    tally_free(&tripwires->tally);
    tripwire_policy_free(&tripwires->imposed);
    watch_close(&tripwires->watch);
    free(tripwires->snapshot);
    json_decref(tripwires->fired);
}

bool tripwires_need_orders(const struct tripwires *tripwires)
{
    return tripwires->watched || tripwires->tally.wire_count > 0;
}

static void hear_of_file(struct sandbox *sandbox, struct watched_file *file, int64_t stop_time)
{
    const struct packed_input *input = &sandbox->inputs[file->input];
    const char *canary = canary_name_of(input);
    const char *path = canary ? input->path : input->map.extents[file->extent].path;
    if (file->read ||
        (!canary && !tally_awaits(&sandbox->tripwires.tally, TRIGGER_READ, input->name)))
        return;
    file->read = true;
    trip_record(sandbox, canary ? "canary" : "read",
                json_pack("{so so}", canary ? "canary" : "input", json_text(canary ?: input->name),
                          "path", json_text(path)));
    AUTO_FREE char *what = canary
                               ? heap_format("the task read the decoy %s", path)
                               : heap_format("the task read %s of [input %s]", path, input->name);
    trip_add(sandbox, &(struct trip){canary ? TRIGGER_CANARY : TRIGGER_READ, canary ?: input->name,
                                     what, stop_time, false});
}

static void hear_of_fault(struct sandbox *sandbox, const struct monitor_report *report)
{
    AUTO_FREE char *device = vm_device_name(&sandbox->vm, report->device);
    AUTO_FREE char *what = heap_format("device fault on %s: %s", device, report->text);
    trip_record(
        sandbox, "device_fault",
        json_pack("{so so}", "device", json_text(device), "reason", json_text(report->text)));
    trip_add(sandbox, &(struct trip){TRIGGER_DEVICE_FAULT, NULL, what,
                                     sandbox->vm.holds_faults ? report->stop_time : -1, false});
}

static void hear_alarm(struct sandbox *sandbox, const struct monitor_report *report)
{
    struct watch *watch = &sandbox->tripwires.watch;
    if (report->event == MONITOR_DEVICE_FAULT)
        hear_of_fault(sandbox, report);
    else
        FOR_EACH_WATCHED (i, watch->table, report->start, report->end)
            hear_of_file(sandbox, &watch->files[i], report->stop_time);
}

static void let_go_on(struct sandbox *sandbox, const struct monitor_report *report)
{
    struct tripwires *tripwires = &sandbox->tripwires;
    uint64_t released = tripwires->watched & ~inputs_to_watch(sandbox);
    tripwires->watched &= ~released;
    watch_release_inputs(&tripwires->watch, released);
    watch_release_range(&tripwires->watch, report->start, report->end);

    vm_answer_alarm(&sandbox->vm);
}

static void meet_fate(struct sandbox *sandbox)
{
    struct tripwires *tripwires = &sandbox->tripwires;
    tripwires->fate_is_met = true;
    if (tripwires->fate == FATE_FREEZE && sandbox->vm.monitor.pid > 0) {
        struct error error;
        tripwires->closed_all = true;
        json_t *kept = sandbox_keep_frozen(sandbox, &tripwires->snapshot, &error);
        if (kept)
            error_append(&tripwires->outcome.reason, "; the machine is kept in %s",
                         tripwires->snapshot);
        else
            error_append(&tripwires->outcome.reason, "; the machine could not be kept: %s",
                         error.message);
        trip_record(sandbox, "frozen",
                    kept ?: json_pack("{so}", "reason", json_text(error.message)));
    }
    sandbox->gateway.failure = tripwires->outcome;
    vm_end(&sandbox->vm, tripwires->outcome);
}

void tripwires_watch(const struct sandbox *sandbox, struct turn *turn)
{
    if (sandbox->vm.has_alarm)
        turn_wake_at(turn, sandbox->tripwires.close_by);
}

void tripwires_advance(struct sandbox *sandbox)
{
    struct tripwires *tripwires = &sandbox->tripwires;
    struct vm *vm = &sandbox->vm;
    if (sandbox->is_salvaging) {
        if (vm->has_alarm)
            vm_end(vm, outcome_of_host(OUTCOME_ERROR, "%s",
                                       vm->alarm.event == MONITOR_WATCHED_READ
                                           ? "it has a file that a tripwire watches"
                                           : vm->alarm.text));
        return;
    }
    if (vm->alarm_is_new) {
        vm->alarm_is_new = false;
        hear_alarm(sandbox, &vm->alarm);
        tripwires->close_by = deadline_after(CLOSE_TIME_MAX);
    }
    if (tripwires->fate >= FATE_KILL && !tripwires->fate_is_met)
        meet_fate(sandbox);
    if (!vm->has_alarm)
        return;
    if (sandbox->audit.broken || tripwires->fate >= FATE_KILL)
        vm_end(vm, sandbox->gateway.failure);
    else if (gateway_has_obeyed(&sandbox->gateway))
        let_go_on(sandbox, &vm->alarm);
    else if (clock_now() >= tripwires->close_by)
        gateway_fail(&sandbox->gateway,
                     outcome_of_host(OUTCOME_ERROR, "the gateway does not answer"));
}

void tripwires_hear_gateway(void *context, const struct gateway_event *event)
{
    struct sandbox *sandbox = context;
    const struct network_policy *network = &sandbox->policy->network;
    AUTO_FREE char *what = NULL;
    if (event->kind == GATEWAY_MISUSE) {
        what = heap_format("the task tried to send [secret %s] to %s, which is not its host",
                           network->secrets[event->secret].name, event->host);
        trip_add(sandbox, &(struct trip){TRIGGER_SECRET_MISUSE, NULL, what, -1, false});
    } else if (event->kind == GATEWAY_DENIED) {
        what = heap_format("the task was denied %s: %s", event->host[0] ? event->host : "a packet",
                           event->text);
        trip_add(sandbox, &(struct trip){TRIGGER_DENIED, NULL, what, -1, false});
        if (event->denial == DENIED_BUDGET && event->rule != GATEWAY_NO_RULE)
            trip_raise(
                sandbox,
                &(struct trip){TRIGGER_BUDGET, network->rules[event->rule].name, what, -1, false},
                1);
    }
}

void tripwires_hear_attempt(struct sandbox *sandbox, const char *what, uint32_t count)
{
    trip_raise(sandbox, &(struct trip){TRIGGER_DENIED, NULL, what, -1, true},
               tally_count(&sandbox->tripwires.tally, TRIGGER_DENIED, NULL) + count);
}
