/* The socket to the dialling half. It never blocks, or each half could wait for the other. */
#pragma once

#include "jailed/packets/packet.h"
#include "lib/protocol/gateway.h"

/* Our end of the new connection's stream; or -1 with errno, which is EAGAIN if the dialling half
 * has yet to catch up. `name` may be NULL. */
int dialler_ask(uint64_t id, struct ends ends, const char *name);

enum hearing { HEARD_NOTICE, HEARD_NOTHING, HEARD_END };
enum hearing dialler_hear(struct dial_notice *notice);
