/* Connections whose HTTP/2 is read. */
#pragma once

#include "jailed/dial/connection.h"

/* How a client begins that speaks it without TLS. */
#define HTTP2_FIRST_LINE "PRI * HTTP/2.0\r\n"

/* The connection has its upstream, or is `denied_for` something. Returns true. */
bool http2_begin(struct connection *connection);
