/* A job in the guest: a process in a cgroup of its own, and the streams that join it to the host.
 */
#pragma once

#include "lib/protocol/request.h"
#include "lib/protocol/stream.h"

struct job_plan {
    struct channel *channel;
    uint32_t id;
    uint32_t serial; /* names the cgroup: a restored guest is given the same ids again */
    bool is_spared;  /* in place of being killed it has its stdin closed, and cleans up */
    bool is_command;
    int parent_cgroup;
    const struct exec_request *streams; /* only what it says of stdin, the terminal and its role */
    /* Runs in the new process. It returns only to say why the job failed. */
    void (*run)(const void *context, struct job_result *failure);
    const void *context;
};

struct job {
    struct job *next;
    struct channel *channel;
    uint32_t id;
    pid_t pid; /* 0 once reaped */
    int parent_cgroup;
    int cgroup;
    uint32_t serial;
    bool is_spared;
    enum container_role role;
    bool started;     /* one with a role has only as it executes its program */
    int fatal_signal; /* see fatal_signals.h */
    uint32_t earlier_oom_kills;
    int failure_pipe;
    int terminal;
    bool stdin_is_terminal;
    struct receiver input;
    struct sender outputs[2];
    struct job_result result;
    bool reported;
};

/* NULL on failure. */
struct job *job_begin(const struct job_plan *plan, struct error *error);
void job_watch(struct job *job, struct turn *turn);
void job_handle(struct job *job, struct frame *frame);
void job_stopped(struct job *job, int wait_status);
void job_exited(struct job *job, int wait_status);
/* Its stdin ends, its output is dropped, and the host hears no more of it. */
void job_disown(struct job *job);
/* False once nothing is left to do for it. */
bool job_advance(struct job *job, const struct turn *turn);
void job_free(struct job *job);

void job_send_result(struct channel *channel, uint32_t id, const struct job_result *result);
