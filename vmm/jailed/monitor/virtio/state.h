/* A device's state, as a snapshot holds it. */
#pragma once

#include "jailed/monitor/virtio/device.h"

/* Finishes what is in flight first. The device can go on afterwards. */
void virtio_save(struct virtio_device *device, struct buffer *state);
/* For a device that is new. The state is as untrusted as a driver, and meets the same checks.
 * Returns NULL, or what is wrong with it. */
const char *virtio_restore(struct virtio_device *device, struct cursor *state);
