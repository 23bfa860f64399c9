#include "jailed/monitor/kvm/creation.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "jailed/monitor/arch.h"

enum { HUGE_PAGE_SIZE = 2 * 1024 * 1024 };

/* Pages are taken from the host only as the guest touches them. What is left over from aligning
 * stays inaccessible, as a guard on both sides. */
static bool map_region(struct memory_region *region, struct error *error)
{
    uint8_t *area = mmap(NULL, region->size + 2 * (size_t)HUGE_PAGE_SIZE, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (area == MAP_FAILED)
        return fail_errno(error, "cannot reserve the guest's memory");
    region->host = area + HUGE_PAGE_SIZE - (uintptr_t)area % HUGE_PAGE_SIZE;
    region->access = GUEST_READ | GUEST_WRITE;
    if (mprotect(region->host, region->size, PROT_READ | PROT_WRITE) < 0)
        return fail_errno(error, "cannot map the guest's memory");
    madvise(region->host, region->size, MADV_DONTDUMP);
    madvise(region->host, region->size, MADV_HUGEPAGE);
    return true;
}

bool vm_create(struct vm *vm, int kvm, uint64_t memory_size, struct error *error)
{
    vm->kvm = kvm;
    vm->memory.page = (size_t)sysconf(_SC_PAGESIZE);
    do
        vm->fd = ioctl(kvm, KVM_CREATE_VM, arch_vm_type(kvm, memory_size));
    while (vm->fd < 0 && errno == EINTR);
    if (vm->fd < 0)
        return fail_errno(error, "KVM refused to create a VM");

    /* Memory comes first: changing it after anything is on KVM's bus waits out a grace period. */
    arch_lay_out_memory(memory_size, &vm->memory);
    for (uint32_t i = 0; i < vm->memory.region_count; i++) {
        struct memory_region *region = &vm->memory.regions[i];
        if (!map_region(region, error))
            return false;
        struct kvm_userspace_memory_region slot = {
            .slot = i,
            .guest_phys_addr = region->start.value,
            .memory_size = region->size,
            .userspace_addr = (uintptr_t)region->host,
        };
        if (!KVM_CALL(vm->fd, KVM_SET_USER_MEMORY_REGION, &slot, error))
            return fail_remedy(error, "lower `memory` under [machine]");
    }
    return arch_prepare_vm(vm, error);
}
