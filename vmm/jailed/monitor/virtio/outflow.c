#include "jailed/monitor/virtio/outflow.h"

#include <errno.h>

bool outflow_write(struct virtio_device *device, struct span *span)
{
    ssize_t written = span->size ? writev(device->backend, span->parts, span->count) : 0;
    if (written < 0 && errno != EAGAIN && errno != EINTR) {
        virtio_fail(device, "cannot write to the supervisor");
        return false;
    }
    if (written > 0)
        span_skip(span, (size_t)written);
    if (span->size > 0)
        device->awaited = (struct pollfd){.fd = device->backend, .events = POLLOUT};
    return span->size == 0;
}
