#include "host/sandbox/sandbox.h"

#include <signal.h>

#include "host/sandbox/shares.h"
#include "host/sandbox/tripwires.h"
#include "lib/base/descriptor.h"
#include "lib/formats/json.h"
#include "lib/protocol/sparse.h"
#include "lib/protocol/terminal.h"

struct sandbox {
    const struct sandbox_plan *plan;
    sandbox_freezer *freezer;
    enum phase phase;
    struct life life;
    struct ending ending;
    struct audit_log audit;
    struct gateway gateway;
    struct shares shares;
    struct tripwires tripwires;
    struct attempts attempts;
    struct layering layering;
    struct vm vm;
    struct vm lost; /* while another salvages its disk */
    struct jobs jobs;
    int signals;
    int suspensions; /* the signals by which a terminal would stop the supervisor */
};

#define TO(phase) (1U << PHASE_##phase)

static const unsigned next_phases[] = {
    [PHASE_PLANNED] = TO(BOOTING) | TO(SILENT) | TO(OVER),
    [PHASE_BOOTING] = TO(PLANNED) | TO(RUNNING) | TO(SILENT) | TO(OVER),
    [PHASE_RUNNING] = TO(PAUSED) | TO(COLLECTING) | TO(SILENT) | TO(OVER),
    [PHASE_PAUSED] = TO(RUNNING) | TO(COLLECTING) | TO(SILENT) | TO(OVER),
    [PHASE_COLLECTING] = TO(SILENT) | TO(OVER),
    [PHASE_SILENT] = TO(SALVAGING) | TO(OVER),
    [PHASE_SALVAGING] = TO(SILENT),
    [PHASE_OVER] = 0,
};

struct sandbox *sandbox_open(struct sandbox_plan *plan, sandbox_freezer *freezer)
{
    struct sandbox *sandbox = heap_zeroed(sizeof *sandbox);
    *sandbox = (struct sandbox){
        .plan = plan,
        .freezer = freezer,
        .life = {.scratch_disk = -1, .deadline = NEVER},
        .audit = plan->audit,
        .shares = plan->shares,
        .tripwires = {plan, &sandbox->audit, &sandbox->vm, &sandbox->gateway, &sandbox->ending,
                      .watch = NO_WATCH},
        .vm = NO_VM,
        .layering = NO_LAYERING,
        .signals = signals_open(forwarded_signals),
        .suspensions = signals_open(suspending_signals),
    };
    gateway_open(&sandbox->gateway, &plan->gateway, &plan->policy->network, &sandbox->audit,
                 &sandbox->ending);
    sandbox->gateway.listener = tripwires_hear_gateway;
    sandbox->gateway.context = &sandbox->tripwires;
    sandbox->shares.tripwires = &sandbox->tripwires;
    struct error error;
    if (plan->has_failed)
        ending_offer(&sandbox->ending, plan->failure);
    else if (!tripwires_arm(&sandbox->tripwires, &error))
        ending_offer(&sandbox->ending, outcome_of_error(&error));
    shares_arm(&sandbox->shares);
    return sandbox;
}

void sandbox_close(struct sandbox *sandbox)
{
    vm_close(&sandbox->vm);
    layering_close(&sandbox->layering);
    gateway_close(&sandbox->gateway);
    shares_close(&sandbox->shares);
    tripwires_close(&sandbox->tripwires);
    json_decref(sandbox->attempts.counts);
    free(sandbox->jobs.slots);
    descriptor_close(&sandbox->life.scratch_disk);
    descriptor_close(&sandbox->signals);
    descriptor_close(&sandbox->suspensions);
    audit_log_close(&sandbox->audit);
    free(sandbox);
}

enum phase sandbox_phase(const struct sandbox *sandbox)
{
    return sandbox->phase;
}

const struct sandbox_plan *sandbox_plan(const struct sandbox *sandbox)
{
    return sandbox->plan;
}

const struct audit_log *sandbox_log(const struct sandbox *sandbox)
{
    return &sandbox->audit;
}

const struct vm *sandbox_vm(const struct sandbox *sandbox)
{
    return &sandbox->vm;
}

const struct gateway *sandbox_gateway(const struct sandbox *sandbox)
{
    return &sandbox->gateway;
}

const struct tripwires *sandbox_tripwires(const struct sandbox *sandbox)
{
    return &sandbox->tripwires;
}

const struct attempts *sandbox_attempts(const struct sandbox *sandbox)
{
    return &sandbox->attempts;
}

const struct jobs *sandbox_jobs(const struct sandbox *sandbox)
{
    return &sandbox->jobs;
}

const struct life *sandbox_life(const struct sandbox *sandbox)
{
    return &sandbox->life;
}

struct shares *sandbox_shares(struct sandbox *sandbox)
{
    return &sandbox->shares;
}

struct ending *sandbox_ending(struct sandbox *sandbox)
{
    return &sandbox->ending;
}

struct outcome outcome_of_deadline(const struct sandbox *sandbox)
{
    if (sandbox->ending.is_forced)
        return sandbox->ending.outcome;
    return outcome_of_host(OUTCOME_TIMEOUT,
                           "the sandbox reached its time limit of %gs; raise `time` under [limits]",
                           (double)sandbox->plan->policy->time_limit / SECOND);
}

const struct outcome *sandbox_vm_end(struct sandbox *sandbox)
{
    return vm_has_ended(&sandbox->vm) ? &sandbox->vm.end : NULL;
}

static void let_guest_run(struct sandbox *sandbox)
{
    vm_signal(&sandbox->vm, SIGCONT);
    jobs_grant_time(&sandbox->jobs);
}

/* Carries out what has been decided since the last turn. A freeze waits for this, as another
 * tripwire of the same turn may ask for one where the first asked for a kill. */
static void settle(struct sandbox *sandbox)
{
    struct tripwires *tripwires = &sandbox->tripwires;
    struct error error;
    tripwires_hear_monitor(tripwires);
    if (tripwires->fate >= FATE_KILL && !tripwires->fate_is_met) {
        tripwires->fate_is_met = true;
        if (tripwires->fate == FATE_FREEZE && sandbox->vm.monitor.pid > 0) {
            tripwires->closed_all = true;
            vm_signal(&sandbox->vm, SIGCONT);
            json_t *kept = sandbox->freezer(sandbox, &tripwires->snapshot, &error);
            error_append(&sandbox->ending.outcome.reason, "; the machine %s %s",
                         kept ? "is kept in" : "could not be kept:",
                         kept ? tripwires->snapshot : error.message);
            trip_record(tripwires, "frozen",
                        kept ?: json_pack("{so}", "reason", json_text(error.message)));
        }
        vm_end(&sandbox->vm, sandbox->ending.outcome);
    }
    tripwires_answer_monitor(tripwires);
    shares_answer(&sandbox->shares);
    if (sandbox->ending.is_forced) {
        gateway_kill(&sandbox->gateway);
        sandbox->life.deadline = 0;
    }
}

void sandbox_enter(struct sandbox *sandbox, enum phase phase)
{
    enum phase before = sandbox->phase;
    INVARIANT(next_phases[before] & 1U << phase);
    sandbox->phase = phase;
    if (phase == PHASE_RUNNING)
        sandbox->vm.duties.is_on_trial = false;
    if (phase == PHASE_PAUSED)
        vm_stop(&sandbox->vm);
    /* Nothing may change the files while they are read. */
    if (phase == PHASE_COLLECTING) {
        channel_send_message(&sandbox->vm.channel, 0, MESSAGE_KILL_ALL, NULL);
        channel_flush(&sandbox->vm.channel);
    }
    if (before == PHASE_PAUSED && phase <= PHASE_COLLECTING)
        let_guest_run(sandbox);
    if (phase != PHASE_OVER)
        return;
    vm_signal(&sandbox->vm, SIGKILL);
    kernel_log_drain(&sandbox->vm.log);
    shares_finish(&sandbox->shares);
    struct error error;
    if (!attempts_finish(&sandbox->attempts, &sandbox->audit, &error))
        ending_overrule(&sandbox->ending, outcome_of_error(&error));
}

void sandbox_begin_life(struct sandbox *sandbox, const char *booted_from, int scratch_disk)
{
    int64_t limit = sandbox->plan->policy->time_limit;
    descriptor_close(&sandbox->life.scratch_disk);
    sandbox->life =
        (struct life){booted_from, scratch_disk,
                      .deadline = sandbox->ending.is_forced ? 0 : deadline_after(limit)};
}

bool sandbox_start_vm(struct sandbox *sandbox, const struct machine *machine,
                      const struct vm_files *files, struct vm_duties duties, struct error *error)
{
    if (duties.salvages) {
        settle(sandbox);
        vm_end(&sandbox->vm, outcome_of_host(OUTCOME_ERROR, "the guest no longer answers"));
        helper_end(&sandbox->vm.monitor);
        sandbox->lost = sandbox->vm;
        sandbox->jobs.count = 0;
    }
    sandbox_enter(sandbox, duties.salvages ? PHASE_SALVAGING : PHASE_BOOTING);
    duties.cgroup = &sandbox->plan->cgroup;
    return vm_start(&sandbox->vm, machine, files, duties, sandbox->plan->waivers, error);
}

void sandbox_drop_vm(struct sandbox *sandbox)
{
    bool was_salvaging = sandbox->phase == PHASE_SALVAGING;
    sandbox_enter(sandbox, was_salvaging ? PHASE_SILENT : PHASE_PLANNED);
    vm_close(&sandbox->vm);
    sandbox->vm = was_salvaging ? sandbox->lost : NO_VM;
    sandbox->jobs.count = 0;
    if (was_salvaging)
        return;
    sandbox->jobs.last = 0;
    sandbox->life.deadline = NEVER;
}

bool sandbox_save(struct sandbox *sandbox, enum monitor_order how, int machine, int scratch,
                  struct error *error)
{
    return vm_save(&sandbox->vm, machine, how, NULL, error) &&
           (scratch < 0 || sparse_copy(sandbox->life.scratch_disk, scratch) ||
            fail_errno(error, "cannot copy the writable disk"));
}

struct layering *sandbox_layering(struct sandbox *sandbox)
{
    return &sandbox->layering;
}

bool sandbox_save_changes(struct sandbox *sandbox, enum saving how, int *machine, int *scratch,
                          struct error *error)
{
    bool freezes = how != SAVE_DISK_ONLY;
    *machine = freezes ? layering_save_memory(&sandbox->layering, &sandbox->vm, error)
                       : memory_file_of(&(struct buffer){0});
    *scratch = *machine < 0 ? -1
                            : layering_save_disk(&sandbox->layering, sandbox->life.scratch_disk,
                                                 freezes, error);
    if (*scratch >= 0 && how == SAVE_AND_PAUSE)
        sandbox_enter(sandbox, PHASE_PAUSED);
    if (freezes)
        vm_thaw(&sandbox->vm);
    jobs_grant_time(&sandbox->jobs);
    return *scratch >= 0;
}

void sandbox_discard_vm(struct sandbox *sandbox, const char *why)
{
    vm_close(&sandbox->vm);
    sandbox->vm = NO_VM;
    sandbox->phase = PHASE_PLANNED;
    jobs_fail_all(&sandbox->jobs, why);
}

static bool needs_log(struct sandbox *sandbox, bool is_written, const struct error *error)
{
    if (!is_written)
        ending_force(&sandbox->ending, outcome_of_error(error));
    return is_written;
}

bool sandbox_record(struct sandbox *sandbox, const char *event, json_t *fields, struct error *error)
{
    return needs_log(sandbox, audit_log_write(&sandbox->audit, event, fields, error), error);
}

bool sandbox_sync_log(struct sandbox *sandbox, struct error *error)
{
    return needs_log(sandbox, audit_log_sync(&sandbox->audit, error), error);
}

void sandbox_copy_logs_to(struct sandbox *sandbox, log_listener *listener, void *context)
{
    kernel_log_copy_to(&sandbox->vm.log, listener, context);
    sandbox->gateway.traffic.listener = listener;
    sandbox->gateway.traffic.context = context;
}

void sandbox_order_gateway(struct sandbox *sandbox, struct gateway_order order)
{
    if (order.kind != ORDER_TELL_RULE)
        sandbox->gateway.parts.rules[order.rule].closed = order.kind == ORDER_CLOSE_RULE;
    gateway_order(&sandbox->gateway, order);
}

void sandbox_end_traffic(struct sandbox *sandbox)
{
    gateway_finish(&sandbox->gateway);
    settle(sandbox);
}

void sandbox_send_clock(struct sandbox *sandbox)
{
    AUTO_BUFFER struct buffer body = {0};
    buffer_put_u64(&body, (uint64_t)clock_read(CLOCK_REALTIME));
    channel_send_message(&sandbox->vm.channel, 0, MESSAGE_CLOCK, &body);
}

void sandbox_begin_job(struct sandbox *sandbox, struct remote_job *job, enum message message,
                       const struct buffer *body, const struct endpoint endpoints[STREAM_COUNT])
{
    if (message == MESSAGE_EXEC)
        sandbox_send_clock(sandbox);
    remote_job_begin(job, &sandbox->vm.channel, jobs_add(&sandbox->jobs, job), message, body,
                     endpoints);
    job->input.withheld = &sandbox->plan->secrets;
}

void sandbox_end_job(struct sandbox *sandbox, struct remote_job *job)
{
    jobs_end(&sandbox->jobs, job);
}

void sandbox_watch(struct sandbox *sandbox, struct turn *turn)
{
    bool is_alive = !vm_has_ended(&sandbox->vm);
    turn_watch(turn, sandbox->signals, POLLIN);
    turn_watch(turn, sandbox->suspensions, POLLIN);
    gateway_watch(&sandbox->gateway, turn);
    shares_watch(&sandbox->shares, turn);
    tripwires_watch(&sandbox->tripwires, turn);
    if (is_alive)
        vm_watch(&sandbox->vm, turn);
    jobs_watch(&sandbox->jobs, turn, is_alive && sandbox->phase != PHASE_PAUSED);
}

static void hear(struct sandbox *sandbox, struct frame *frame)
{
    struct attempt attempt;
    struct error error;
    if (frame->message != MESSAGE_ATTEMPT)
        jobs_hear(&sandbox->jobs, &sandbox->vm.channel, frame);
    else if (!attempt_decode(&frame->body, &attempt))
        channel_reject(&sandbox->vm.channel, "it sent a malformed frame");
    else if (needs_log(sandbox,
                       attempts_record(&sandbox->attempts, &attempt, &sandbox->audit, &error),
                       &error))
        tripwires_hear_attempt(&sandbox->tripwires, attempt.words, attempt.count);
}

int sandbox_advance(struct sandbox *sandbox, const struct turn *turn)
{
    struct vm *vm = &sandbox->vm;
    /* A stopped supervisor keeps no deadline, so its guest must not run on. */
    if (turn_ready(turn, sandbox->suspensions, POLLIN) && signals_next(sandbox->suspensions)) {
        vm_signal(vm, SIGSTOP);
        raise(SIGSTOP);
        if (sandbox->phase != PHASE_PAUSED)
            let_guest_run(sandbox);
    }
    gateway_advance(&sandbox->gateway, turn);
    shares_advance(&sandbox->shares, turn);
    vm_advance(vm, turn);
    for (struct frame frame; vm_receive(vm, &frame);)
        hear(sandbox, &frame);
    if (sandbox->phase != PHASE_SALVAGING)
        settle(sandbox);
    else if (vm->has_alarm)
        vm_end(vm, outcome_of_host(OUTCOME_ERROR, "%s",
                                   vm->alarm.event == MONITOR_WATCHED_READ
                                       ? "it has a file that a tripwire watches"
                                       : vm->alarm.text));
    jobs_advance(&sandbox->jobs, &vm->channel, turn, sandbox->phase != PHASE_PAUSED);
    int number = turn_ready(turn, sandbox->signals, POLLIN) ? signals_next(sandbox->signals) : 0;
    sandbox->life.is_interrupted |= signal_stops(number) && sandbox->phase >= PHASE_COLLECTING;
    return number;
}

int sandbox_turn(struct sandbox *sandbox, int64_t deadline)
{
    TURN(turn);
    turn_wake_at(&turn, deadline);
    sandbox_watch(sandbox, &turn);
    turn_wait(&turn);
    return sandbox_advance(sandbox, &turn);
}
