#pragma once

#include <sys/types.h>

#include "lib/protocol/request.h"

/* Turns this process into the command: its user, folder and environment, then exec. It returns
 * only to say why it could not. */
void command_execute(const struct exec_request *request, struct job_result *failure);
