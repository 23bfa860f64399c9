/* A KVM virtual machine and its memory. It lasts as long as the process. */
#pragma once

#include <linux/kvm.h>
#include <sys/ioctl.h>

#include "jailed/monitor/guest_memory.h"
#include "lib/base/error.h"
#include "lib/protocol/machine.h"

struct vm {
    int kvm;
    int fd;
    struct guest_memory memory;
    int vcpus[MACHINE_CPUS_MAX];
    uint32_t vcpu_count;
    bool has_baseline_cpu;
};

/* An ioctl that names itself when it fails. */
#define KVM_CALL(fd, request, argument, error) \
    (ioctl(fd, request, argument) >= 0 || fail_errno(error, "KVM refused " #request))

/* Raising the eventfd interrupts the guest. */
bool vm_route_interrupt(const struct vm *vm, uint32_t interrupt, int event, struct error *error);
/* A guest's write to the address raises the eventfd, without leaving the host kernel. */
bool vm_route_writes(const struct vm *vm, struct guest_address address, int event,
                     struct error *error);
