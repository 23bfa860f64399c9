#include "host/sandbox/jobs.h"

uint32_t jobs_add(struct jobs *jobs, struct remote_job *job)
{
    *ARRAY_PUSH(jobs->slots, jobs->count) = (struct job_slot){++jobs->last, job, NEVER};
    return jobs->last;
}

static struct job_slot *find_slot(const struct jobs *jobs, uint32_t id)
{
    for (size_t i = 0; i < jobs->count; i++)
        if (jobs->slots[i].id == id)
            return &jobs->slots[i];
    return NULL;
}

void jobs_end(struct jobs *jobs, struct remote_job *job)
{
    struct job_slot *slot = find_slot(jobs, job->id);
    INVARIANT(slot);
    remote_job_close(job);
    if (!job->finished)
        channel_abandon_job(job->channel, job->id);
    *slot = job->finished ? jobs->slots[--jobs->count]
                          : (struct job_slot){job->id, NULL, deadline_after(AGENT_ANSWER_TIME)};
}

void jobs_grant_time(struct jobs *jobs)
{
    for (struct job_slot *slot = jobs->slots; slot < jobs->slots + jobs->count; slot++)
        slot->answer_by = deadline_after(AGENT_ANSWER_TIME);
}

void jobs_watch(const struct jobs *jobs, struct turn *turn, bool is_running)
{
    for (struct job_slot *slot = jobs->slots; slot < jobs->slots + jobs->count; slot++) {
        if (slot->job)
            remote_job_watch(slot->job, turn);
        else if (is_running)
            turn_wake_at(turn, slot->answer_by);
    }
}

void jobs_hear(struct jobs *jobs, struct channel *channel, struct frame *frame)
{
    struct job_slot *slot = find_slot(jobs, frame->job);
    if (!slot)
        channel_reject(channel, "it spoke of a job that was not running");
    else if (slot->job)
        remote_job_handle(slot->job, frame);
    else if (frame->message == MESSAGE_FINISHED)
        *slot = jobs->slots[--jobs->count];
}

void jobs_advance(struct jobs *jobs, struct channel *channel, const struct turn *turn,
                  bool is_running)
{
    for (struct job_slot *slot = jobs->slots; slot < jobs->slots + jobs->count; slot++) {
        if (slot->job)
            remote_job_advance(slot->job, turn);
        else if (is_running && clock_now() >= slot->answer_by)
            channel_reject(channel, "it did not end a job that it was told to kill");
    }
}

void jobs_fail_all(struct jobs *jobs, const char *why)
{
    for (size_t i = jobs->count; i-- > 0;) {
        struct remote_job *job = jobs->slots[i].job;
        if (!job) {
            jobs->slots[i] = jobs->slots[--jobs->count];
        } else if (!job->finished) {
            job->finished = true;
            job->result = (struct job_result){.end = JOB_FAILED};
            error_set(&job->result.reason, "%s", why);
        }
    }
}
