/* Threads are all made before the monitor reads an untrusted byte, and no filter lets it make more.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

enum thread_job { THREAD_VCPU, THREAD_STREAM, THREAD_DISK, THREAD_RNG, THREAD_BALLOON };

/* Before the first: whether they may hold the vCPUs. */
void threads_prepare(bool is_savable);
/* Returns the thread's id once it is under the filter for its job, or -1. It calls `run` only after
 * threads_release. */
pid_t thread_start(enum thread_job job, void (*run)(void *), void *argument, struct error *error);
void threads_release(void);
