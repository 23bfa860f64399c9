#pragma once

#include <sys/types.h>

#include "protocol/request.h"

/* Turns this process into the command: its user, folder and environment, then exec. It returns
 * only to say why it could not. */
void command_execute(const struct exec_request *request, struct job_result *failure);

/* Without this, the user could not open /dev/stdout or its own terminal. */
bool command_own_streams(uid_t uid, struct error *error);
/* From errno, after exec. */
void command_explain_failure(const char *program, struct job_result *failure);
