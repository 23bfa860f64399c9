#pragma once

#include <stdint.h>

#include "lib/base/error.h"

/* Joins stdin and stdout to a TCP port on the guest's loopback, until both directions have ended.
 */
bool relay_to_port(uint32_t port, struct error *error);
