/* The agent: PID 1's loop. It runs the host's jobs over one channel, and reaps every orphan. The
 * sandbox's init and the emulated host's both use it. */
#pragma once

#include "lib/protocol/channel.h"
#include "lib/protocol/request.h"

struct agent_hooks {
    /* Any of these may be NULL. */
    bool (*setup)(const struct setup_request *, struct error *);
    void (*catch_up)(int64_t wall_clock);
    /* Runs as the process of a job that moves data, with the job's stdin and stdout. */
    bool (*transfer)(enum message, struct cursor *body, struct error *);
    /* Runs in a command's process, while it is still root. */
    void (*before_exec)(void);
    /* For what the guest has to say of its own accord. It comes before any job's end. */
    void (*watch)(struct turn *);
    void (*report)(struct channel *, const struct turn *, bool process_ended);
    /* After the host has gone: returns a new connection, or -1. */
    int (*reconnect)(void);
};

/* Takes ownership of `fd`, and returns when the host has gone. `jobs_cgroup` is an open cgroup. */
void agent_serve(int fd, int jobs_cgroup, const struct agent_hooks *hooks);
