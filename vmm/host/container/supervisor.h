/* A container's supervisor: a sandbox's, with requests of its own.
 *
 *   first     stdio                 makes the container, and holds its command until `start`
 *   process   `process`, and stdio  runs another command in it
 *   start
 *   kill      `signal`, `all`
 *   pause, resume
 *
 * The first two are answered once the command is ready. Their clients may then send signals and
 * sizes, as for exec in docs/control.md, and get one more line, with the `result`. */
#pragma once

#include "host/container/container.h"
#include "host/container/plan.h"

struct supervision {
    struct plan *plan;
    const struct container *container;
    const char *cgroup; /* NULL if it has none */
    int network;        /* a namespace; -1 for the host's */
    int listener;
};

/* In a new child of `creator`. It closes what else it was born with, and never returns. The request
 * `first` must be waiting already: the sandbox ends when its client leaves. */
_Noreturn void supervisor_run(const struct supervision *supervision, pid_t creator);
