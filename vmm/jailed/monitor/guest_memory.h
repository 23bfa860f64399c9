/* The guest's RAM, and the only way from a guest address to a pointer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct guest_address {
    uint64_t value;
};

#define GUEST_ADDRESS(number) ((struct guest_address){number})

enum guest_access { GUEST_READ = 1, GUEST_WRITE = 2 };

struct memory_region {
    struct guest_address start;
    uint64_t size;
    uint8_t *host;
    unsigned access;   /* what the monitor may do to it */
    uint64_t *written; /* if set, a bit for each page that a device has written */
};

struct guest_memory {
    struct memory_region regions[2];
    size_t region_count;
    size_t page;
};

/* NULL unless all `size` bytes lie in one region that allows `access`. The guest can change them at
 * any moment: copy what you check. */
void *guest_memory_at(const struct guest_memory *memory, struct guest_address address,
                      uint64_t size, enum guest_access access);

/* For bytes that guest_memory_at gave. Several threads may call it at once. */
void guest_memory_note_written(const struct guest_memory *memory, const volatile void *bytes,
                               size_t size);
