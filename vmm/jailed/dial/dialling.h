/* Reaching a connection's upstream. */
#pragma once

#include "jailed/dial/connection.h"

/* Announces the connection, waits for the log, and dials; with verified TLS, if the gateway ends
 * the guest's. It then goes on to `next`, or turns the guest away. Returns true. */
bool dialling_begin(struct connection *connection, connection_step *next);
/* The same, before the guest can be told of a failure. It goes on to `next` either way, and without
 * an upstream it is then `denied_for` the reason. */
bool dialling_begin_ahead(struct connection *connection, connection_step *next);
