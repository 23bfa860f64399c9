/* What the supervisor is told, for the audit log. Telling blocks until the event is in its socket,
 * and ends this process if that fails: nothing happens that cannot be logged. */
#pragma once

#include "lib/protocol/gateway.h"

/* An event with no rule, for the caller to add to. A long `host` is cut. */
struct gateway_event event_about(enum gateway_event_kind kind, const char *host, uint16_t port);
void event_tell(const struct gateway_event *event);
/* `method` may be "". */
void event_tell_denial(enum denial denial, const char *host, uint16_t port, const char *method,
                       const char *reason);
