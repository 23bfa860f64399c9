/* Jobs run beneath one cgroup, whose limits leave the agent room to work whatever they do. Each
 * function leaves the cause of a failure in errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Makes that cgroup and opens it. With `as_root`, /sys/fs/cgroup then shows it, as in a container,
 * and the rest of the tree is reached only from the descriptor. */
int cgroup_make_for_jobs(bool as_root);
/* Caps its memory and processes by what the machine has. */
bool cgroup_limit_jobs(int jobs);

int cgroup_make_for_job(int jobs, uint32_t id);
/* One that still has a process is left to the second, which is to be called after reaping. */
void cgroup_remove_for_job(int jobs, uint32_t id);
void cgroup_remove_emptied(void);
/* As fork, with the child born in the cgroup: moving it there would wait out a grace period. */
pid_t cgroup_fork(int cgroup, uint64_t namespaces);
/* The same, into the PID namespace that a pidfd or a namespace's descriptor stands for. */
pid_t cgroup_fork_among(int cgroup, int processes);
void cgroup_signal(int cgroup, int number);
void cgroup_kill(int cgroup);
/* Freezing waits a few seconds at most for the processes to stop. */
void cgroup_freeze(int cgroup, bool frozen);
bool cgroup_is_populated(int cgroup);
uint32_t cgroup_oom_kills(int cgroup);
