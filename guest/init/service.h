/* A command as PID 1 of a PID namespace, which later commands join. There is still one mount
 * namespace, so that copies see what commands see: the service's /proc covers the agent's. */
#pragma once

#include <sys/types.h>

#include "lib/protocol/service.h"

/* In the agent, each as cgroup_fork. The first fails with EEXIST while there is a service. */
pid_t service_fork(struct cursor settings, int cgroup);
pid_t service_fork_beside(int cgroup);
/* In the agent, once the service's job has ended. One that never started leaves no settings. */
void service_ended(bool had_started);

/* The latest service's, which hold for every later command too. */
const struct service_settings *service_settings(void);
/* In service_fork's child. Returns in PID 1, and again in a new one for each restart. */
bool service_enter(struct error *error);
/* In that process, just before it executes its program. Returns in the one that is to do so. */
bool service_start_init(struct error *error);
