/* A virtio-mmio driver that polls, and checks nothing on the way out: tests use it to break rules.
 */
#pragma once

#include <linux/virtio_mmio.h>
#include <linux/virtio_ring.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { RING_SIZE = 256 }; /* the most that any device offers */

struct ring {
    struct vring_desc descriptors[RING_SIZE];
    struct {
        uint16_t flags, index, heads[RING_SIZE];
    } available;
    _Alignas(4) volatile struct {
        uint16_t flags, index;
        struct vring_used_elem entries[RING_SIZE];
    } used;
    uint64_t device;
    uint32_t number;
    uint16_t size;
    uint16_t next_descriptor, next_used;
} __attribute__((aligned(16)));

struct piece {
    const void *bytes;
    uint32_t size;
    bool writable;
};

uint32_t virtio_get(uint64_t device, uint32_t offset);
void virtio_set(uint64_t device, uint32_t offset, uint32_t value);

/* The address of the device tree's `index`th virtio device, or 0. */
uint64_t virtio_listed(unsigned index);
/* Of those, the `index`th with this device id, or 0. */
uint64_t virtio_find(uint32_t id, unsigned index);

/* Resets the device and agrees on features. */
void virtio_begin(uint64_t device);
/* Describes a queue, without making it ready. */
void virtio_describe_ring(uint64_t device, uint32_t number, struct ring *ring);
void virtio_finish(uint64_t device);
/* All three, with queues from 0 on. */
void virtio_start(uint64_t device, struct ring *rings, uint32_t count);

/* Writes a chain, in descriptors taken in turn, and returns its head. */
uint16_t ring_chain(struct ring *ring, const struct piece *pieces, unsigned count);
void ring_offer(struct ring *ring, uint16_t head);
void ring_notify(const struct ring *ring);
bool ring_poll(struct ring *ring, struct vring_used_elem *used);
struct vring_used_elem ring_await(struct ring *ring);
/* One chain, there and back. Returns how many bytes the device wrote. */
uint32_t ring_transact(struct ring *ring, const struct piece *pieces, unsigned count);

/* A disk request with one buffer of data. Returns its status. */
uint8_t disk_request(struct ring *ring, uint32_t type, uint64_t sector, void *data, uint32_t size);
