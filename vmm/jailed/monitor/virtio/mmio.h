/* The virtio-mmio transport, version 2. An access that the specification does not allow in the
 * device's state reads as zero and writes nothing. */
#pragma once

#include "jailed/monitor/virtio/device.h"

enum { VIRTIO_MMIO_WINDOW = 0x1000 };

uint64_t virtio_mmio_read(struct virtio_device *device, uint32_t offset, uint32_t size);
void virtio_mmio_write(struct virtio_device *device, uint32_t offset, uint32_t size,
                       uint32_t value);

/* Whether an access to this register may run alongside other calls to the device. */
bool virtio_mmio_is_lock_free(uint32_t offset);
