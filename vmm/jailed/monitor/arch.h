/* The seam between the monitor and a CPU architecture. Each architecture's folder has all of this,
 * and nothing outside that folder depends on which one is built. */
#pragma once

#include "jailed/monitor/kvm/vm.h"
#include "jailed/monitor/loader.h"
#include "lib/base/buffer.h"
#include "lib/base/cursor.h"
#include "lib/protocol/machine.h"

/* The argument of KVM_CREATE_VM. */
unsigned long arch_vm_type(int kvm, uint64_t memory_size);
/* Where `size` bytes of RAM lie in the guest's address space. Sets each region's start and size. */
void arch_lay_out_memory(uint64_t size, struct guest_memory *memory);
/* Windows follow one another with no gap. */
struct guest_address arch_device_address(uint32_t index);
uint32_t arch_device_interrupt(uint32_t index);

/* Before the seal. The first precedes all vCPUs; the second leaves a vCPU ready for KVM_RUN. */
bool arch_prepare_vm(const struct vm *vm, struct error *error);
bool arch_prepare_vcpu(const struct vm *vm, int vcpu, uint32_t index, uint32_t count,
                       struct error *error);

/* After the seal: puts the kernel, the initramfs and the device tree in guest memory. */
bool arch_load(const struct guest_memory *memory, const struct machine *machine,
               const struct boot_files *files, struct error *error);

/* All that KVM holds of a paused VM. The state that is restored is not trusted, and is refused if
 * it is from another kind of CPU. */
bool arch_save(const struct vm *vm, struct buffer *state, struct error *error);
bool arch_restore(const struct vm *vm, struct cursor *state, struct error *error);

/* Device tree nodes, with libfdt's sequential calls; each returns 0 or a libfdt error. The first
 * adds the CPUs and interrupt controllers, the second a device's `interrupts` property. */
int arch_describe_platform(void *tree, const struct machine *machine);
int arch_describe_interrupt(void *tree, uint32_t interrupt);

/* Whether this was an exit that only this architecture has, and the vCPU may go on. */
bool arch_handle_exit(struct kvm_run *run);
