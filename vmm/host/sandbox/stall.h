/* A kernel that fails before it can panic halts its CPU, which KVM does not report. But then the
 * monitor uses no CPU time at all, as that of a guest that is starting never does. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct stall {
    clockid_t clock;
    int64_t used;
    int64_t next_look;
    unsigned idle_looks;
};

/* With 0 for the monitor, there is never a look. */
struct stall stall_watch(pid_t monitor);
/* Takes a look, if one is due. */
bool stall_is_certain(struct stall *stall);
