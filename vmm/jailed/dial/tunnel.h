/* Connections whose bytes are passed on as they are; and the start of every TLS connection. */
#pragma once

#include "jailed/dial/connection.h"

void tunnel_begin_tcp(struct connection *connection);
void tunnel_begin_tls(struct connection *connection);
