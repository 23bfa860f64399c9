/* The ways in which a connection ends. Each closes the upstream at once, and reports CLOSE if OPEN
 * was. Those that return bool are true, for a step to return. */
#pragma once

#include "jailed/dial/connection.h"

/* Both sides see a reset. */
bool connection_cut(struct connection *connection, const char *why);
/* Likewise for every connection by a rule, or with NULL all. */
void connections_cut(const struct live_rule *rule, const char *why);
/* The guest gets what is queued for it, and then the end of the stream. */
bool connection_finish(struct connection *connection);
/* Tells the guest why, by the connection's voice. `status` is from response.h. */
bool connection_turn_away(struct connection *connection, unsigned status, const char *cause);
PRINTF_LIKE(2)
bool connection_fail_upstream(struct connection *connection, const char *format, ...);

/* Closes only the upstream. From now on each request gets this answer, or the first such. */
void connection_lose_upstream(struct connection *connection, unsigned status, const char *why);

void connection_report_denial(const struct connection *connection, const struct refusal *refusal);
/* Reports the denial, and turns the guest away. */
bool connection_refuse(struct connection *connection, const struct refusal *refusal);
