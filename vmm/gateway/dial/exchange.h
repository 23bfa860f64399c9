/* Connections whose HTTP is read. */
#pragma once

#include "gateway/dial/connection.h"

void exchange_begin(struct connection *connection);
void exchange_free(struct connection *connection);
