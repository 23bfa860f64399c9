/* virtio-rng: bytes from the host kernel's generator. */
#include <linux/virtio_ids.h>
#include <sys/param.h>

#include "jailed/monitor/virtio/device.h"
#include "lib/base/linux_calls.h"

static void serve(struct virtio_device *device)
{
    struct chain chain;
    while (virtio_pop(device, 0, &chain)) {
        /* A device may fill less than it is offered; getrandom never cuts this much short. */
        uint8_t bytes[256];
        size_t size = MIN(chain.writable.size, sizeof bytes);
        if (chain.readable.count > 0) {
            virtio_fault(device, "a request for random bytes has a readable buffer");
        } else if (random_draw(bytes, size) != (ssize_t)size) {
            virtio_fail(device, "cannot draw random bytes");
        } else {
            span_write(&chain.writable, bytes, size);
            queue_push(&device->queues[0], &chain, (uint32_t)size);
        }
    }
}

const struct virtio_operations virtio_rng = {
    .id = VIRTIO_ID_RNG,
    .queue_count = 1,
    .queue_size_max = 4,
    .size = sizeof(struct virtio_device),
    .serve = serve,
};
