/* The guest's memory, and a watch on what a device does to it. */
#pragma once

#include "../fuzz.h"
#include "jailed/monitor/virtio/device.h"

/* The RAM has each queue's rings, and then buffers. A read-only region allows for long chains. */
enum { RAM_SIZE = 0x10000, RING_SPACE = 0x2000, BUFFERS_AT = DEVICE_QUEUES_MAX * RING_SPACE };
enum { AVAILABLE_AT = 0x1000, USED_AT = 0x1400 };
enum { ROM_AT = 1 << 30, ROM_SIZE = 1 << 30 };

extern struct guest_memory memory;

void memory_map(void);
void memory_clear(void);
/* Withdraws every offer. */
void memory_clear_rings(void);
/* The driver's own write. What would fall outside the RAM is dropped. */
void memory_put(uint64_t address, const void *bytes, size_t size);
void memory_put_descriptor(unsigned queue, uint16_t index, struct vring_desc descriptor);
/* Asserts that the device has written only where it may, and nowhere the byte `forbidden`. */
void memory_check(const struct virtio_device *device, int forbidden);
