/* Requests from the packet half, and notices for it. */
#pragma once

#include "lib/protocol/gateway.h"

enum arrival { ARRIVAL_NONE, ARRIVAL_REQUEST, ARRIVAL_END };

/* `stream` is -1 if none came with the request. */
enum arrival other_half_receive(struct dial_request *request, int *stream);
void other_half_accept(uint64_t id);
/* Takes `stream`, and closes it once the notice has gone. */
void other_half_reset(uint64_t id, int stream);

/* Sends the notices that there is room for, and returns the epoll events to wait for. */
uint32_t other_half_flush(void);
/* Waits until all are sent. */
void other_half_finish(void);
