/* Connections whose HTTP/1 is read. */
#pragma once

#include "jailed/dial/connection.h"

/* Returns true. */
bool exchange_begin(struct connection *connection);
