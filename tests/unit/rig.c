#include <stdio.h>
#include <string.h>

#include "jailed/monitor/virtio/mmio.h"
#include "lib/formats/mosaic.h"
#include "rig.h"

struct rig rig;

static void interrupt(void *context)
{
    rig.interrupts++;
}

static void wake(void *context)
{
    rig.woken = true;
}

static void stop(void *context, enum monitor_event event, const char *reason)
{
    rig.stopped = true;
    rig.event = event;
    snprintf(rig.reason, sizeof rig.reason, "%s", reason);
}

void rig_create(struct device_description description, int backend)
{
    struct error error;
    if (rig.device)
        virtio_destroy(rig.device);
    rig = (struct rig){.ram = rig.ram ?: heap_zeroed(RIG_MEMORY)};
    rig.memory = (struct guest_memory){
        {{.size = RIG_MEMORY, .host = rig.ram, .access = GUEST_READ | GUEST_WRITE}}, 1, 4096};
    rig.device =
        virtio_create(&description, backend,
                      (struct virtio_host){&rig.memory, NULL, interrupt, wake, stop}, &error);
    if (!rig.device)
        cr_assert_fail("%s", error.message);
}

uint32_t rig_get(uint32_t offset)
{
    return (uint32_t)virtio_mmio_read(rig.device, offset, 4);
}

void rig_set(uint32_t offset, uint32_t value)
{
    virtio_mmio_write(rig.device, offset, 4, value);
}

void rig_negotiate(void)
{
    rig_set(VIRTIO_MMIO_STATUS, 0);
    rig_set(VIRTIO_MMIO_DRIVER_FEATURES_SEL, 1);
    rig_set(VIRTIO_MMIO_DRIVER_FEATURES, 1);
    rig_set(VIRTIO_MMIO_STATUS, NEGOTIATED);
}

static uint32_t address_of(const void *pointer)
{
    return (uint32_t)((const uint8_t *)pointer - rig.ram);
}

void rig_enable_queues(void)
{
    memset(rig.ram, 0, RIG_BUFFERS_AT);
    for (uint32_t i = 0; i < rig.device->operations->queue_count; i++) {
        struct rig_queue *queue = &rig.queues[i];
        uint8_t *space = rig.ram + (size_t)i * RIG_RING_SPACE;
        rig_set(VIRTIO_MMIO_QUEUE_SEL, i);
        *queue = (struct rig_queue){.ring = {rig_get(VIRTIO_MMIO_QUEUE_NUM_MAX), (void *)space,
                                             (void *)(space + 0x1000), (void *)(space + 0x2000)}};
        rig_set(VIRTIO_MMIO_QUEUE_NUM, queue->ring.num);
        rig_set(VIRTIO_MMIO_QUEUE_DESC_LOW, address_of(queue->ring.desc));
        rig_set(VIRTIO_MMIO_QUEUE_AVAIL_LOW, address_of(queue->ring.avail));
        rig_set(VIRTIO_MMIO_QUEUE_USED_LOW, address_of(queue->ring.used));
        rig_set(VIRTIO_MMIO_QUEUE_READY, 1);
    }
}

void rig_start(void)
{
    rig_negotiate();
    rig_enable_queues();
    rig_set(VIRTIO_MMIO_STATUS, NEGOTIATED | VIRTIO_CONFIG_S_DRIVER_OK);
}

uint16_t rig_offer(unsigned queue, const struct rig_piece *pieces, size_t count)
{
    struct rig_queue *driver = &rig.queues[queue];
    struct vring *ring = &driver->ring;
    uint16_t head = driver->next_descriptor;
    for (size_t i = 0; i < count; i++) {
        struct vring_desc *descriptor = &ring->desc[driver->next_descriptor];
        driver->next_descriptor = (uint16_t)((driver->next_descriptor + 1U) % ring->num);
        *descriptor = (struct vring_desc){pieces[i].address, pieces[i].size,
                                          (pieces[i].writable ? VRING_DESC_F_WRITE : 0) |
                                              (i + 1 < count ? VRING_DESC_F_NEXT : 0),
                                          driver->next_descriptor};
    }
    ring->avail->ring[ring->avail->idx++ % ring->num] = head;
    return head;
}

void rig_serve(void)
{
    do {
        rig.woken = false;
        virtio_serve(rig.device);
    } while (rig.woken);
}

bool rig_take(unsigned queue, struct vring_used_elem *used)
{
    struct rig_queue *driver = &rig.queues[queue];
    if (driver->ring.used->idx == driver->next_used)
        return false;
    *used = driver->ring.used->ring[driver->next_used++ % driver->ring.num];
    return true;
}

bool rig_await_backend(void)
{
    struct pollfd awaited = rig.device->awaited;
    return awaited.fd >= 0 && poll(&awaited, 1, 10000) != 0;
}

uint32_t rig_await(unsigned queue)
{
    struct vring_used_elem used;
    for (rig_serve(); !rig_take(queue, &used); rig_serve())
        if (!rig_await_backend())
            cr_assert_fail("no chain came back: %s", rig.reason);
    return used.len;
}
