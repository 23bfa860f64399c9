/* The machine's only bus: a row of virtio-mmio windows, each with a device and its thread. */
#pragma once

#include <pthread.h>

#include "monitor/kvm/vm.h"
#include "monitor/virtio/device.h"

struct bus_slot {
    uint32_t index;
    struct virtio_device *device;
    pthread_mutex_t lock;
    int notify;    /* an eventfd: the guest, or a vCPU's thread, wakes the device */
    int interrupt; /* an eventfd: the device interrupts the guest */
};

struct bus {
    struct bus_slot slots[MACHINE_DEVICES_MAX];
    uint32_t count;
};

bool bus_build(struct bus *bus, const struct machine *machine, const struct vm *vm,
               struct error *error);
/* A vCPU's access. Where there is no device, a read is all ones and a write does nothing. */
void bus_access(struct bus *bus, struct guest_address address, uint8_t data[8], uint32_t size,
                bool writing);
