/* What is kept of the commands that nobody waits for, so that the request `job` can tell of one. */
#pragma once

#include "host/service/session.h"

/* The command must stay where it is until detached_finish. */
void detached_add(struct service *service, struct command *command);
/* Takes ownership of `result`. */
void detached_finish(struct service *service, const struct command *command, json_t *result);
void detached_forget_all(struct service *service);
