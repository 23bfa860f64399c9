/* A packet socket, to the monitor or to a peer, that is read and written in batches and never
 * blocks. What it will not take yet waits in a queue of bounded size. */
#pragma once

#include <sys/queue.h>

#include "lib/base/cursor.h"
#include "lib/base/loop.h"

enum { PORT_BATCH = 16, PORT_QUEUE_MAX = 2 << 20 };

struct port {
    int fd; /* -1 once the other end has gone, and all that it sent has been read */
    STAILQ_HEAD(, parcel) queue;
    size_t queued; /* bytes of memory */
    bool is_full;  /* the socket, when last written */
};

void port_open(struct port *port, int fd);
void port_watch(const struct port *port, struct turn *turn, bool for_reading);
/* Up to `limit` packets, valid until any port is next read. One that is longer than a frame may be
 * is cut to a byte more than that. */
size_t port_receive(struct port *port, const struct turn *turn, struct cursor packets[PORT_BATCH],
                    size_t limit);
/* Queues a packet, for the caller to fill in. NULL if there is no room. */
uint8_t *port_add(struct port *port, size_t size);
/* `turn` may be NULL, to try whether or not the socket was full. */
void port_flush(struct port *port, const struct turn *turn);
