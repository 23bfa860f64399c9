/* The last steps of any command, in a container or not. */
#pragma once

#include "lib/protocol/request.h"

/* Without this, the user could not open /dev/stdout or its own terminal. */
bool command_own_streams(uid_t uid, struct error *error);
/* From errno, after exec. */
void command_explain_failure(const char *program, struct job_result *failure);
