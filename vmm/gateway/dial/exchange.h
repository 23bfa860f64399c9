/* Connections whose HTTP/1 is read. */
#pragma once

#include "gateway/dial/connection.h"

/* Returns true. */
bool exchange_begin(struct connection *connection);
void exchange_free(struct connection *connection);
