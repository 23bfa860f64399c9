/* A sandbox's one container: a cgroup, and PID, mount and cgroup namespaces, which its first
 * command makes and later ones join. */
#pragma once

#include <sys/types.h>

#include "lib/protocol/request.h"

/* In the agent. The container's cgroup, which stays its own; -1 while there is none. */
int container_cgroup(void);
/* As cgroup_fork, with the child in the container's PID namespace. */
pid_t container_fork(enum container_role role, int cgroup, int report_pipe);

/* In that child: becomes the command. Once only exec is left to do, it writes a job_result of
 * zeros to the report pipe; the first command then waits for SIGCONT. It returns only to say why it
 * could not. */
void container_execute(const struct exec_request *request, struct job_result *failure);
