/* The jobs that a sandbox's agent has been given, and has not finished. */
#pragma once

#include "lib/protocol/remote_job.h"

enum { SANDBOX_JOBS_MAX = 256 };

#define AGENT_ANSWER_TIME (60 * SECOND)

struct jobs {
    struct job_slot {
        uint32_t id;
        struct remote_job *job; /* NULL once it is killed, and nobody waits for it */
        int64_t answer_by;      /* in that case */
    } * slots;
    size_t count;
    uint32_t last;
};

/* Returns its id. */
uint32_t jobs_add(struct jobs *jobs, struct remote_job *job);
/* Closes its streams. If it has not finished it is killed, and a guest that does not confirm that
 * in time is cut off. */
void jobs_end(struct jobs *jobs, struct remote_job *job);
/* For a guest that has been stopped meanwhile. */
void jobs_grant_time(struct jobs *jobs);

/* While the guest `is_running`, its time to confirm a kill runs too. */
void jobs_watch(const struct jobs *jobs, struct turn *turn, bool is_running);
void jobs_hear(struct jobs *jobs, struct channel *channel, struct frame *frame);
void jobs_advance(struct jobs *jobs, struct channel *channel, const struct turn *turn,
                  bool is_running);

/* Their agent has gone. Each owner still ends its own. */
void jobs_fail_all(struct jobs *jobs, const char *why);
