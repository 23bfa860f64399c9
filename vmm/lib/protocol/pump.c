#include "lib/protocol/pump.h"

#include <errno.h>

#include "lib/base/descriptor.h"

enum { STEP = 65536 };

void pump_watch(const struct pump *pump, struct turn *turn)
{
    if (pump->pending.length > 0)
        turn_watch(turn, pump->to.fd, POLLOUT);
    else
        turn_watch(turn, pump->from.fd, POLLIN);
}

static bool is_final(ssize_t result)
{
    return result == 0 || (result < 0 && errno != EAGAIN && errno != EINTR);
}

bool pump_advance(struct pump *pump, const struct turn *turn)
{
    struct buffer *pending = &pump->pending;
    bool ended = false;
    if (pending->length == 0 && turn_ready(turn, pump->from.fd, POLLIN)) {
        ssize_t size = endpoint_read(&pump->from, buffer_reserve(pending, STEP), STEP);
        ended = is_final(size);
        pending->length += size > 0 ? (size_t)size : 0;
    }
    if (pending->length > 0) {
        ssize_t size = endpoint_write(&pump->to, buffer_bytes(pending), pending->length);
        ended = is_final(size);
        buffer_consume(pending, size > 0 ? (size_t)size : 0);
    }
    if (ended)
        pump_close(pump);
    return ended;
}

void pump_close(struct pump *pump)
{
    descriptor_close(&pump->from.fd);
    descriptor_close(&pump->to.fd);
    buffer_free(&pump->pending);
}
