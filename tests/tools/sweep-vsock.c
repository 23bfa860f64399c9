/* Asks the vsock device for a connection to each of the 2^32 ports, and prints those that accept.
 * A guest would take days over this. */
#include <linux/virtio_config.h>
#include <linux/virtio_vsock.h>
#include <stdio.h>
#include <stdlib.h>

#include "jailed/monitor/virtio/device.h"
#include "lib/protocol/wire.h"

enum { RECEIVE, TRANSMIT, BATCH = 32 };

static struct {
    struct {
        _Alignas(16) struct vring_desc descriptors[BATCH];
        uint16_t flags, index, heads[BATCH];
        uint32_t used[1 + 2 * BATCH];
        struct {
            struct virtio_vsock_hdr header;
            uint32_t data;
        } packets[BATCH];
    } rings[2];
} ram;

static struct guest_address address_of(const void *pointer)
{
    return GUEST_ADDRESS((uint64_t)((const char *)pointer - (const char *)&ram));
}

static void ignore(void *context)
{
}

static void stop(void *context, enum monitor_event event, const char *reason)
{
    puts(reason);
    exit(1);
}

static struct virtio_device *start_device(void)
{
    static const struct guest_memory memory = {
        {{{0}, sizeof ram, (uint8_t *)&ram, GUEST_READ | GUEST_WRITE, NULL}}, 1, 4096};
    struct error error;
    struct virtio_device *device =
        virtio_create(&(struct device_description){.kind = DEVICE_VSOCK}, -1,
                      (struct virtio_host){&memory, NULL, ignore, ignore, stop}, &error);
    for (int i = RECEIVE; i <= TRANSMIT; i++) {
        typeof(ram.rings[0]) *ring = &ram.rings[i];
        device->queues[i] = (struct queue){.size = BATCH,
                                           .descriptors_at = address_of(ring->descriptors),
                                           .available_at = address_of(&ring->flags),
                                           .used_at = address_of(ring->used)};
        INVARIANT(!queue_enable(&device->queues[i], BATCH, &memory));
        for (unsigned slot = 0; slot < BATCH; slot++) {
            ring->heads[slot] = (uint16_t)slot;
            ring->descriptors[slot] = (struct vring_desc){address_of(&ring->packets[slot]).value,
                                                          sizeof ring->packets[slot],
                                                          i == RECEIVE ? VRING_DESC_F_WRITE : 0, 0};
            ring->packets[slot].header = (struct virtio_vsock_hdr){.src_cid = VSOCK_GUEST_CID,
                                                                   .dst_cid = VSOCK_HOST_CID,
                                                                   .type = VIRTIO_VSOCK_TYPE_STREAM,
                                                                   .op = VIRTIO_VSOCK_OP_REQUEST};
        }
    }
    device->status = VIRTIO_CONFIG_S_DRIVER_OK;
    return device;
}

int main(void)
{
    struct virtio_device *device = start_device();
    /* Downward, so that the control port is still listening while all the others are tried. */
    for (int64_t top = UINT32_MAX; top > 0; top -= BATCH) {
        for (int slot = 0; slot < BATCH; slot++)
            ram.rings[TRANSMIT].packets[slot].header.dst_port = (uint32_t)(top - slot);
        ram.rings[RECEIVE].index += BATCH;
        ram.rings[TRANSMIT].index += BATCH;
        virtio_serve(device);
        for (int slot = 0; slot < BATCH; slot++) {
            const struct virtio_vsock_hdr *answer = &ram.rings[RECEIVE].packets[slot].header;
            if (answer->op != VIRTIO_VSOCK_OP_RST || answer->src_port != top - slot)
                printf("%ld\n", top - slot);
        }
    }
    return 0;
}
