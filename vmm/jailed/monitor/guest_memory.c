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
