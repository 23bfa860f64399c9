/* One virtio device on a bench: guest memory that AddressSanitizer guards, and a driver. */
#pragma once

#include <linux/virtio_config.h>
#include <linux/virtio_mmio.h>

#include "jailed/monitor/virtio/device.h"
#include "support.h"

enum { RIG_MEMORY = 4 << 20, RIG_RING_SPACE = 0x4000, RIG_BUFFERS_AT = 0x10000 };
enum {
    NEGOTIATED = VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER | VIRTIO_CONFIG_S_FEATURES_OK
};

struct rig_queue {
    struct vring ring;
    uint16_t next_descriptor, next_used;
};

extern struct rig {
    uint8_t *ram;
    struct guest_memory memory;
    struct virtio_device *device;
    struct rig_queue queues[DEVICE_QUEUES_MAX];
    unsigned interrupts;
    bool woken;
    bool stopped;
    enum monitor_event event;
    char reason[256];
} rig;

struct rig_piece {
    uint64_t address;
    uint32_t size;
    bool writable;
};

/* Replaces any earlier device. */
void rig_create(struct device_description description, int backend);
uint32_t rig_get(uint32_t offset);
void rig_set(uint32_t offset, uint32_t value);
void rig_negotiate(void);
void rig_enable_queues(void);
/* Both of those, then DRIVER_OK. */
void rig_start(void);

/* Returns the chain's head. */
uint16_t rig_offer(unsigned queue, const struct rig_piece *pieces, size_t count);
#define RIG_OFFER(queue, ...) \
    rig_offer(queue, (struct rig_piece[]){__VA_ARGS__}, \
              COUNT_OF(((struct rig_piece[]){__VA_ARGS__})))
/* Serves the device as its thread would, until it has nothing more to do at once. */
void rig_serve(void);
/* False if the device awaits nothing, or that never comes. */
bool rig_await_backend(void);
bool rig_take(unsigned queue, struct vring_used_elem *used);
/* Serves until a chain comes back, and returns how much was written to it. */
uint32_t rig_await(unsigned queue);
