/* Passing bytes on as they are. A direction is read only while the queue that it feeds is empty,
 * so a slow reader holds up its writer, and we hold one read's worth. */
#pragma once

#include "jailed/dial/connection.h"

/* For a connection that has its upstream. Returns true. */
bool relay_begin(struct connection *connection);
/* One step, toward the guest alone. */
bool relay_pass_down(struct connection *connection);
