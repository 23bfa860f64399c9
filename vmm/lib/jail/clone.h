/* A child that runs in our memory, on a stack of its own, while we wait for it to exec or exit. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* `start` does not return. With a `cgroup` other than -1 the child is born there: moving a process
 * would wait out a grace period of the kernel's. -1 with errno on failure. */
pid_t clone_and_wait(int (*start)(void *), void *argument, int namespaces, int cgroup);
/* Not before Linux 5.7, or under a filter that forbids clone3. */
bool clone_takes_cgroup(void);
