/* The switch between the guest and its peers. A peer may be paused or gone, and must not hold up
 * the guest's other traffic, so what overflows its queue is dropped, as on a real network. */
#pragma once

#include "jailed/packets/packet.h"
#include "lib/base/loop.h"
#include "lib/protocol/gateway.h"

/* The job lasts as long as the process. */
void links_start(const struct packets_job *job);
void links_watch(struct turn *turn);
void links_send(size_t peer, const struct packet *packet);
/* Takes packets from the peers only if `may_deliver`. */
void links_run(const struct turn *turn, bool may_deliver);
/* Logs the totals. */
void links_finish(void);
