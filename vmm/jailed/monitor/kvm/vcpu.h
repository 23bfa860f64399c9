#pragma once

#include "jailed/monitor/kvm/vm.h"

struct bus;
typedef void bus_handler(struct bus *, struct guest_address, uint8_t data[8], uint32_t size,
                         bool writing);

/* Creates the VM's vCPUs, each with a thread that runs it after threads_release. */
bool vcpus_create(struct vm *vm, uint32_t count, bus_handler *access, struct bus *bus,
                  struct error *error);

/* No vCPU enters the guest until each hold is released. Any thread may do this, under any lock. */
void vcpus_hold(void);
/* Returns once all have left the guest, with no instruction half done. One may first need a
 * device's lock. */
void vcpus_await_stop(void);
void vcpus_release(void);
