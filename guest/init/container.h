/* A sandbox's containers. Each is a cgroup, and PID, mount and cgroup namespaces, which its first
 * command makes and later ones join. */
#pragma once

#include <sys/types.h>

#include "lib/protocol/request.h"

/* In the agent. The cgroup of the container that a request's bytes name, which stays that one's
 * own; or -1. */
int container_cgroup(struct cursor body);
/* As cgroup_fork, with the child in the container's PID namespace. */
pid_t container_fork(const struct exec_request *request, int cgroup, int report_pipe);
/* Once its first command has. */
void container_ended(uint32_t job);

/* Gives this process the files of the container that ended last, if there was one. */
bool container_enter_last(void);

/* In that child: becomes the command. Once only exec is left to do, it writes a job_result of
 * zeros to the report pipe; the first command then waits for SIGCONT. It returns only to say why it
 * could not. */
void container_execute(const struct exec_request *request, struct job_result *failure);
