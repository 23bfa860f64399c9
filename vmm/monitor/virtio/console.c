/* virtio-console, for the guest kernel's log. It has one port, and carries nothing in. */
#include <linux/virtio_ids.h>

#include "monitor/virtio/outflow.h"

enum { RECEIVE_QUEUE, TRANSMIT_QUEUE, QUEUE_COUNT };

struct console {
    struct virtio_device device;
    bool holding;
    struct chain chain;
};

static void serve(struct virtio_device *device)
{
    struct console *console = (struct console *)device;
    while (console->holding || virtio_pop(device, TRANSMIT_QUEUE, &console->chain)) {
        console->holding = !outflow_write(device, &console->chain.readable);
        if (console->holding)
            return;
        queue_push(&device->queues[TRANSMIT_QUEUE], &console->chain, 0);
    }
}

static void reset(struct virtio_device *device)
{
    ((struct console *)device)->holding = false;
}

const struct virtio_operations virtio_console = {
    .id = VIRTIO_ID_CONSOLE,
    .queue_count = QUEUE_COUNT,
    .queue_size_max = 4, /* Linux fills the receive queue at boot, with an exit for each buffer */
    .size = sizeof(struct console),
    .serve = serve,
    .reset = reset,
};
