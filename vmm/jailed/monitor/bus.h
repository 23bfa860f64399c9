/* The machine's only bus: a row of virtio-mmio windows, each with a device and its thread. */
#pragma once

#include <pthread.h>

#include "jailed/monitor/kvm/vm.h"
#include "jailed/monitor/virtio/device.h"

struct alarm {
    int64_t raised; /* 0 once it has been sent */
    struct monitor_report report;
};

struct bus_slot {
    uint32_t index;
    struct virtio_device *device;
    pthread_mutex_t lock;
    int notify;    /* an eventfd: the guest, or a vCPU's thread, wakes the device */
    int interrupt; /* an eventfd: the device interrupts the guest */
    bool holds_faults;
    struct alarm read, fault; /* a device asks about one read at a time, and faults only once */
};

struct bus {
    struct bus_slot slots[MACHINE_DEVICES_MAX];
    uint32_t count;
    struct bucket buckets[RATE_COUNT];
};

bool bus_build(struct bus *bus, const struct machine *machine, const struct vm *vm,
               struct error *error);
/* Sets the alarms, the rate limits and the annex that the job asks for. */
bool bus_arm(struct bus *bus, const struct monitor_job *job, struct error *error);
/* Releases one hold on the vCPUs, and has each device look again at what it was waiting for. */
void bus_go_on(struct bus *bus);
/* A vCPU's access. Where there is no device, a read is all ones and a write does nothing. */
void bus_access(struct bus *bus, struct guest_address address, uint8_t data[8], uint32_t size,
                bool writing);
