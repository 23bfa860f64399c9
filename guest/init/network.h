#pragma once

#include "lib/protocol/request.h"

/* Gives the guest its address, its resolver and its gateway's CA, if it has a network device. A
 * restored guest gets them anew. */
bool network_set_up(const struct setup_request *request, struct error *error);
