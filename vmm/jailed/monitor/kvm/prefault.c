#include "jailed/monitor/kvm/prefault.h"

#include <sys/mman.h>

#include "lib/base/descriptor.h"
#include "lib/base/kvm_prefault.h"

enum { RUNS_PER_READ = 256 };

/* The file has the regions one after another. */
static struct guest_address address_of(const struct guest_memory *memory, uint64_t offset)
{
    const struct memory_region *region = memory->regions;
    for (; region + 1 < memory->regions + memory->region_count && offset >= region->size; region++)
        offset -= region->size;
    return GUEST_ADDRESS(region->start.value + offset);
}

/* KVM maps a page writable only if the host has it so already. */
static void populate(const struct vm *vm, const struct page_run *run)
{
    void *bytes =
        guest_memory_at(&vm->memory, address_of(&vm->memory, run->offset), run->size, GUEST_WRITE);
    if (bytes && run->written)
        madvise(bytes, run->size, MADV_POPULATE_WRITE);
}

static bool map_for_guest(const struct vm *vm, const struct page_run *runs, uint32_t count)
{
    for (uint32_t i = 0; i < count;) {
        uint64_t start = runs[i].offset, end = start;
        for (; i < count && runs[i].offset == end; i++)
            end += runs[i].size;
        struct kvm_pre_fault_memory range = {.gpa = address_of(&vm->memory, start).value,
                                             .size = end - start};
        if (ioctl(vm->vcpus[0], KVM_PRE_FAULT_MEMORY, &range) < 0)
            return false;
    }
    return true;
}

void prefault(const struct vm *vm, int file, uint64_t offset, uint32_t count)
{
    struct page_run runs[RUNS_PER_READ];
    bool kvm_can = true;
    for (uint32_t done = 0, step; done < count; done += step) {
        step = count - done < RUNS_PER_READ ? count - done : RUNS_PER_READ;
        if (!read_exact_at(file, runs, step * sizeof *runs, offset + done * sizeof *runs))
            return;
        for (uint32_t i = 0; i < step; i++)
            populate(vm, &runs[i]);
        kvm_can = kvm_can && map_for_guest(vm, runs, step);
    }
}
