#include "supervisor/jobs.h"

#include <signal.h>
#include <sys/param.h>

#define AGENT_ANSWER_TIME (60 * SECOND)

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
    *ARRAY_PUSH(sandbox->jobs, sandbox->job_count) =
        (struct job_slot){++sandbox->last_job, job, NEVER};
    remote_job_begin(job, &sandbox->vm.channel, sandbox->last_job, message, body, endpoints);
    job->input.withheld = &sandbox->secrets;
}

static struct job_slot *find_slot(const struct sandbox *sandbox, uint32_t id)
{
    for (size_t i = 0; i < sandbox->job_count; i++)
        if (sandbox->jobs[i].id == id)
            return &sandbox->jobs[i];
    return NULL;
}

static void free_slot(struct sandbox *sandbox, struct job_slot *slot)
{
    *slot = sandbox->jobs[--sandbox->job_count];
}

void sandbox_end_job(struct sandbox *sandbox, struct remote_job *job)
{
    struct job_slot *slot = find_slot(sandbox, job->id);
    INVARIANT(slot);
    remote_job_close(job);
    if (job->finished) {
        free_slot(sandbox, slot);
        return;
    }
    channel_abandon_job(&sandbox->vm.channel, job->id);
    *slot = (struct job_slot){job->id, NULL, deadline_after(AGENT_ANSWER_TIME)};
}

void sandbox_set_paused(struct sandbox *sandbox, bool paused)
{
    sandbox->paused = paused;
    vm_signal(&sandbox->vm, paused ? SIGSTOP : SIGCONT);
    for (struct job_slot *slot = sandbox->jobs; slot < sandbox->jobs + sandbox->job_count; slot++)
        if (!slot->job)
            slot->answer_by = deadline_after(AGENT_ANSWER_TIME);
}

void sandbox_watch(struct sandbox *sandbox, struct turn *turn)
{
    bool running = !vm_has_ended(&sandbox->vm);
    turn_watch(turn, sandbox->signals, POLLIN);
    turn_watch(turn, sandbox->suspensions, POLLIN);
    gateway_watch(&sandbox->gateway, turn);
    tripwires_watch(sandbox, turn);
    if (running)
        vm_watch(&sandbox->vm, turn);
    for (struct job_slot *slot = sandbox->jobs; slot < sandbox->jobs + sandbox->job_count; slot++) {
        if (slot->job)
            remote_job_watch(slot->job, turn);
        else if (running && !sandbox->paused)
            turn_wake_at(turn, slot->answer_by);
    }
}

/* A stopped supervisor keeps no deadline, so its guest must not run on. */
static void suspend(struct sandbox *sandbox)
{
    bool paused = sandbox->paused;
    sandbox_set_paused(sandbox, true);
    raise(SIGSTOP);
    sandbox_set_paused(sandbox, paused);
}

static void hear_attempt(struct sandbox *sandbox, struct frame *frame)
{
    struct attempt attempt;
    struct error error;
    if (sandbox->is_salvaging || !attempt_decode(&frame->body, &attempt))
        channel_reject(&sandbox->vm.channel, "it sent a malformed frame");
    else if (attempts_record(&sandbox->attempts, &attempt, &sandbox->audit, &error))
        tripwires_hear_attempt(sandbox, attempt.words, attempt.count);
    else
        gateway_fail(&sandbox->gateway, outcome_of_host(OUTCOME_ERROR, "%s", error.message));
}

static void hear(struct sandbox *sandbox, struct frame *frame)
{
    struct job_slot *slot = find_slot(sandbox, frame->job);
    if (frame->message == MESSAGE_ATTEMPT)
        hear_attempt(sandbox, frame);
    else if (!slot)
        channel_reject(&sandbox->vm.channel, "it spoke of a job that was not running");
    else if (slot->job)
        remote_job_handle(slot->job, frame);
    else if (frame->message == MESSAGE_FINISHED)
        free_slot(sandbox, slot);
}

int sandbox_advance(struct sandbox *sandbox, const struct turn *turn)
{
    if (turn_ready(turn, sandbox->suspensions, POLLIN) && signals_next(sandbox->suspensions))
        suspend(sandbox);
    gateway_advance(&sandbox->gateway, turn);
    vm_advance(&sandbox->vm, turn);
    for (struct frame frame; vm_receive(&sandbox->vm, &frame);)
        hear(sandbox, &frame);
    tripwires_advance(sandbox);
    if (sandbox->gateway.failed)
        sandbox->deadline = 0;
    for (struct job_slot *slot = sandbox->jobs; slot < sandbox->jobs + sandbox->job_count; slot++) {
        if (slot->job)
            remote_job_advance(slot->job, turn);
        else if (!sandbox->paused && clock_now() >= slot->answer_by)
            channel_reject(&sandbox->vm.channel, "it did not end a job that it was told to kill");
    }
    return turn_ready(turn, sandbox->signals, POLLIN) ? signals_next(sandbox->signals) : 0;
}

int sandbox_turn(struct sandbox *sandbox, int64_t deadline)
{
    TURN(turn);
    turn_wake_at(&turn, deadline);
    sandbox_watch(sandbox, &turn);
    turn_wait(&turn);
    return sandbox_advance(sandbox, &turn);
}

bool sandbox_await(struct sandbox *sandbox, const bool *done, const char *lateness,
                   struct error *error)
{
    int64_t deadline = deadline_after(AGENT_ANSWER_TIME);
    while (!*done) {
        if (vm_has_ended(&sandbox->vm))
            return fail(error, "%s", sandbox->vm.end.reason.message);
        if (clock_now() >= sandbox->deadline)
            return fail(error, "%s", outcome_of_deadline(sandbox).reason.message);
        if (clock_now() >= deadline)
            return fail(error, "%s", lateness);
        int number = sandbox_turn(sandbox, MIN(deadline, sandbox->deadline));
        if (signal_stops(number)) {
            raise(number);
            return fail(error, "%s", outcome_of_stop(number).reason.message);
        }
    }
    return true;
}

bool sandbox_order(struct sandbox *sandbox, struct gateway_order order, struct error *error)
{
    gateway_order(&sandbox->gateway, order);
    if (!sandbox->gateway.failed &&
        sandbox_await(sandbox, &sandbox->gateway.answered, "the gateway does not answer", error))
        return true;
    if (sandbox->gateway.failed)
        *error = sandbox->gateway.failure.reason;
    gateway_fail(&sandbox->gateway, outcome_of_host(OUTCOME_ERROR, "%s", error->message));
    return false;
}
