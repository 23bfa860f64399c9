/* Connections whose bytes are passed on as they are; and the start of every TLS connection. */
#pragma once

#include "gateway/dial/connection.h"

void tunnel_begin_tcp(struct connection *connection);
void tunnel_begin_tls(struct connection *connection);
/* For one that has its upstream, and has become a WebSocket. Returns true. */
bool tunnel_begin_relay(struct connection *connection);
