/* Writes a chain straight from guest memory to a device's backend. While the backend is full the
 * chain is kept from the guest, so the monitor buffers nothing however much the guest sends. */
#pragma once

#include "jailed/monitor/virtio/device.h"

/* Whether all of `span` is written. If not, the device awaits its backend, or has stopped. */
bool outflow_write(struct virtio_device *device, struct span *span);
