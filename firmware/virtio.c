#include "virtio.h"

#include <libfdt.h>
#include <linux/virtio_blk.h>
#include <linux/virtio_config.h>
#include <stdatomic.h>

#include "platform.h"

enum {
    NEGOTIATED = VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER | VIRTIO_CONFIG_S_FEATURES_OK
};

uint32_t virtio_get(uint64_t device, uint32_t offset)
{
    return platform_read(device + offset);
}

void virtio_set(uint64_t device, uint32_t offset, uint32_t value)
{
    atomic_thread_fence(memory_order_seq_cst);
    platform_write(device + offset, value);
}

uint64_t virtio_listed(unsigned index)
{
    int node = -1;
    do
        node = fdt_node_offset_by_compatible(platform_device_tree, node, "virtio,mmio");
    while (node >= 0 && index-- > 0);
    return node < 0 ? 0 : fdt64_ld(fdt_getprop(platform_device_tree, node, "reg", NULL));
}

uint64_t virtio_find(uint32_t id, unsigned index)
{
    uint64_t device;
    for (unsigned i = 0; (device = virtio_listed(i)); i++)
        if (virtio_get(device, VIRTIO_MMIO_DEVICE_ID) == id && index-- == 0)
            break;
    return device;
}

void virtio_begin(uint64_t device)
{
    virtio_set(device, VIRTIO_MMIO_STATUS, 0);
    virtio_set(device, VIRTIO_MMIO_STATUS, VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER);
    virtio_set(device, VIRTIO_MMIO_DRIVER_FEATURES_SEL, 1);
    virtio_set(device, VIRTIO_MMIO_DRIVER_FEATURES, 1U << (VIRTIO_F_VERSION_1 - 32));
    virtio_set(device, VIRTIO_MMIO_STATUS, NEGOTIATED);
}

void virtio_describe_ring(uint64_t device, uint32_t number, struct ring *ring)
{
    memset(ring, 0, sizeof *ring);
    ring->device = device;
    ring->number = number;
    virtio_set(device, VIRTIO_MMIO_QUEUE_SEL, number);
    ring->size = (uint16_t)virtio_get(device, VIRTIO_MMIO_QUEUE_NUM_MAX);
    virtio_set(device, VIRTIO_MMIO_QUEUE_NUM, ring->size);
    virtio_set(device, VIRTIO_MMIO_QUEUE_DESC_LOW, (uint32_t)(uintptr_t)ring->descriptors);
    virtio_set(device, VIRTIO_MMIO_QUEUE_AVAIL_LOW, (uint32_t)(uintptr_t)&ring->available);
    virtio_set(device, VIRTIO_MMIO_QUEUE_USED_LOW, (uint32_t)(uintptr_t)&ring->used);
}

void virtio_finish(uint64_t device)
{
    virtio_set(device, VIRTIO_MMIO_STATUS, NEGOTIATED | VIRTIO_CONFIG_S_DRIVER_OK);
}

void virtio_start(uint64_t device, struct ring *rings, uint32_t count)
{
    virtio_begin(device);
    for (uint32_t i = 0; i < count; i++) {
        virtio_describe_ring(device, i, &rings[i]);
        virtio_set(device, VIRTIO_MMIO_QUEUE_READY, 1);
    }
    virtio_finish(device);
}

uint16_t ring_chain(struct ring *ring, const struct piece *pieces, unsigned count)
{
    uint16_t head = ring->next_descriptor;
    for (unsigned i = 0; i < count; i++) {
        struct vring_desc *descriptor = &ring->descriptors[ring->next_descriptor];
        ring->next_descriptor = (uint16_t)(ring->next_descriptor + 1U) % ring->size;
        *descriptor = (struct vring_desc){
            .addr = (uintptr_t)pieces[i].bytes,
            .len = pieces[i].size,
            .flags = (pieces[i].writable ? VRING_DESC_F_WRITE : 0) |
                     (i + 1 < count ? VRING_DESC_F_NEXT : 0),
            .next = ring->next_descriptor,
        };
    }
    return head;
}

void ring_offer(struct ring *ring, uint16_t head)
{
    ring->available.heads[ring->available.index % ring->size] = head;
    atomic_thread_fence(memory_order_release);
    ring->available.index++;
}

void ring_notify(const struct ring *ring)
{
    virtio_set(ring->device, VIRTIO_MMIO_QUEUE_NOTIFY, ring->number);
}

bool ring_poll(struct ring *ring, struct vring_used_elem *used)
{
    if (ring->used.index == ring->next_used)
        return false;
    atomic_thread_fence(memory_order_acquire);
    *used = ring->used.entries[ring->next_used++ % ring->size];
    return true;
}

struct vring_used_elem ring_await(struct ring *ring)
{
    struct vring_used_elem used;
    while (!ring_poll(ring, &used))
        platform_relax();
    return used;
}

uint32_t ring_transact(struct ring *ring, const struct piece *pieces, unsigned count)
{
    ring_offer(ring, ring_chain(ring, pieces, count));
    ring_notify(ring);
    return ring_await(ring).len;
}

uint8_t disk_request(struct ring *ring, uint32_t type, uint64_t sector, void *data, uint32_t size)
{
    struct virtio_blk_outhdr header = {.type = type, .sector = sector};
    uint8_t status = 0xff;
    ring_transact(ring,
                  (struct piece[]){{&header, sizeof header, false},
                                   {data, size, type != VIRTIO_BLK_T_OUT},
                                   {&status, 1, true}},
                  3);
    return status;
}
