/* virtio-console, for the guest kernel's log. It has one port, and carries nothing in. */
#include <linux/serial_reg.h>
#include <linux/virtio_console.h>
#include <linux/virtio_ids.h>

#include "jailed/monitor/virtio/outflow.h"

enum { RECEIVE_QUEUE, TRANSMIT_QUEUE, QUEUE_COUNT };

struct console {
    struct virtio_device device;
    bool holding;
    struct chain chain;
};

/* A kernel that has no driver for this device, or none yet, can still use the emergency write.
 * Linux does if its early console takes that field for a UART's first register, and finds the UART
 * idle. */
enum { EMERGENCY_AT = offsetof(struct virtio_console_config, emerg_wr) };
static const uint32_t config[] = {
    [EMERGENCY_AT / sizeof(uint32_t) + UART_LSR] = UART_LSR_TEMT | UART_LSR_THRE,
};

static bool open_console(struct virtio_device *device, const struct device_description *description,
                         struct error *error)
{
    device->features |= 1U << VIRTIO_CONSOLE_F_EMERG_WRITE;
    device->config = config;
    device->config_size = sizeof config;
    return true;
}

/* The byte is lost if the supervisor is behind. */
static void configure(struct virtio_device *device, uint32_t offset, uint32_t value)
{
    if (offset == EMERGENCY_AT && !device->stopped)
        (void)!writev(device->backend, &(struct iovec){&(uint8_t){(uint8_t)value}, 1}, 1);
}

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
    .open = open_console,
    .configure = configure,
    .serve = serve,
    .reset = reset,
};
