/* The start of a connection whose TLS the gateway ends. */
#pragma once

#include "jailed/dial/connection.h"

/* For one whose ClientHello is at the front of the guest's queue. Returns true. */
bool interception_begin(struct connection *connection);
