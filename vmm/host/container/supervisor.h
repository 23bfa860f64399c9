/* The supervisor of a container, or of all of a pod's: a sandbox's, with requests of its own. The
 * sandbox ends with its last container. Each request names its container by `id`.
 *
 *   first      `bundle`, `policy`, and stdio   makes the container, and holds its command
 *   process    `process`, and stdio            runs another command in it
 *   processes  stdio                           prints a line for each of its processes
 *   start
 *   kill       `signal`, `all`
 *   pause, resume                              are of the whole machine
 *
 * The first three are answered once the command is ready. Their clients may then send signals and
 * sizes, as for exec in docs/control.md, and get one more line, with the `result`. */
#pragma once

#include "host/container/container.h"
#include "host/container/plan.h"

struct supervision {
    struct plan *plan;                 /* of the container that starts it */
    const struct container *container; /* that one, or else its pod's pause container */
    const char *cgroup;                /* NULL if it has none */
    int network;                       /* a namespace; -1 for the host's */
    int listener;
};

/* In a new child of `creator`. It closes what else it was born with, and never returns. The request
 * `first` must be waiting already. */
_Noreturn void supervisor_run(const struct supervision *supervision, pid_t creator);
