#include "jailed/packets/port.h"

#include <errno.h>
#include <sys/socket.h>

#include "lib/base/descriptor.h"
#include "lib/protocol/network.h"

enum { SOCKET_BUFFER = 512 << 10, FLUSH_BATCH = 64 };

struct parcel {
    STAILQ_ENTRY(parcel) next;
    size_t size;
    uint8_t bytes[];
};

/* The allocator's own overhead counts, or tiny packets would take more than the bound. */
static size_t cost_of(size_t size)
{
    return size + 2 * sizeof(struct parcel);
}

void port_open(struct port *port, int fd)
{
    *port = (struct port){.fd = fd};
    STAILQ_INIT(&port->queue);
    /* The host may grant less, which costs only speed. */
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BUFFER}, sizeof(int));
}

void port_watch(const struct port *port, struct turn *turn, bool for_reading)
{
    short events = (short)((for_reading ? POLLIN | POLLRDHUP : 0) | (port->queued ? POLLOUT : 0));
    if (events)
        turn_watch(turn, port->fd, events);
}

static void drop_first(struct port *port)
{
    struct parcel *parcel = STAILQ_FIRST(&port->queue);
    STAILQ_REMOVE_HEAD(&port->queue, next);
    port->queued -= cost_of(parcel->size);
    free(parcel);
}

static void drop_all(struct port *port)
{
    while (!STAILQ_EMPTY(&port->queue))
        drop_first(port);
}

size_t port_receive(struct port *port, const struct turn *turn, struct cursor packets[PORT_BATCH],
                    size_t limit)
{
    static uint8_t storage[PORT_BATCH][NETWORK_FRAME_MAX + 1];
    if (port->fd < 0 || !turn_ready(turn, port->fd, POLLIN))
        return 0;
    struct iovec parts[PORT_BATCH];
    struct mmsghdr messages[PORT_BATCH];
    for (size_t i = 0; i < limit; i++) {
        parts[i] = (struct iovec){storage[i], sizeof storage[i]};
        messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &parts[i], .msg_iovlen = 1}};
    }
    int received = recvmmsg(port->fd, messages, (unsigned)limit, MSG_DONTWAIT, NULL);
    size_t count = 0;
    for (int i = 0; i < received; i++)
        if (messages[i].msg_len > 0)
            packets[count++] = cursor_over(storage[i], messages[i].msg_len);
    /* An empty packet reads just as the end does. */
    if (received > 0 && count == 0 && turn_ready(turn, port->fd, POLLRDHUP)) {
        descriptor_close(&port->fd);
        drop_all(port);
    }
    return count;
}

uint8_t *port_add(struct port *port, size_t size)
{
    if (port->fd < 0 || port->queued + cost_of(size) > PORT_QUEUE_MAX)
        return NULL;
    struct parcel *parcel = heap_resize(NULL, sizeof *parcel + size);
    parcel->size = size;
    STAILQ_INSERT_TAIL(&port->queue, parcel, next);
    port->queued += cost_of(size);
    return parcel->bytes;
}

void port_flush(struct port *port, const struct turn *turn)
{
    if (!turn || turn_ready(turn, port->fd, POLLOUT))
        port->is_full = false;
    while (port->queued && !port->is_full) {
        struct iovec parts[FLUSH_BATCH];
        struct mmsghdr messages[FLUSH_BATCH];
        int count = 0;
        for (struct parcel *parcel = STAILQ_FIRST(&port->queue); parcel && count < FLUSH_BATCH;
             parcel = STAILQ_NEXT(parcel, next), count++) {
            parts[count] = (struct iovec){parcel->bytes, parcel->size};
            messages[count] =
                (struct mmsghdr){.msg_hdr = {.msg_iov = &parts[count], .msg_iovlen = 1}};
        }
        int sent = sendmmsg(port->fd, messages, (unsigned)count, MSG_DONTWAIT);
        if (sent < 0 && errno != EAGAIN) {
            drop_all(port);
            return;
        }
        port->is_full = sent < count;
        while (sent-- > 0)
            drop_first(port);
    }
}
