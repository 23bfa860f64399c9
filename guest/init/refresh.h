/* What a guest that was restored has stale: its clock, and its kernel's random generator. */
#pragma once

#include "lib/protocol/request.h"

/* At boot, before a task could remove the device that it opens. */
bool refresh_prepare(struct error *error);
bool refresh_guest(const struct setup_request *request, struct error *error);
/* The host's word on the time arrives late, never early. So the clock is only ever moved forward,
 * and not at all once the task has set it. */
void refresh_catch_up(int64_t wall_clock);
