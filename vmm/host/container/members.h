/* The containers in one sandbox, and the requests about them (supervisor.h). */
#pragma once

#include "host/container/plan.h"
#include "host/control/connection.h"
#include "host/service/session.h"

extern const struct request_kind *const member_kinds[];

/* With the plan of the container that the sandbox is started for. */
void members_begin(struct plan *founder);

/* The client of the container that ended last. It has been left to hear the sandbox's result. */
struct connection members_last_client(void);
