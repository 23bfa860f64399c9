#include "jailed/monitor/guest_memory.h"

void *guest_memory_at(const struct guest_memory *memory, struct guest_address address,
                      uint64_t size, enum guest_access access)
{
    for (size_t i = 0; i < memory->region_count; i++) {
        const struct memory_region *region = &memory->regions[i];
        uint64_t offset = address.value - region->start.value;
        if (offset < region->size && size <= region->size - offset && region->access & access)
            return region->host + offset;
    }
    return NULL;
}

void guest_memory_note_written(const struct guest_memory *memory, const volatile void *bytes,
                               size_t size)
{
    for (size_t i = 0; i < memory->region_count; i++) {
        const struct memory_region *region = &memory->regions[i];
        uint64_t start = (uintptr_t)bytes - (uintptr_t)region->host;
        if (!region->written || start >= region->size)
            continue;
        for (uint64_t page = start / memory->page; page * memory->page < start + size; page++)
            __atomic_fetch_or(&region->written[page / 64], UINT64_C(1) << page % 64,
                              __ATOMIC_RELAXED);
    }
}
