/* The guest's physical address space, and its interrupts. */
#pragma once

#include <stdint.h>

enum {
    DISTRIBUTOR_AT = 0x100000,
    DISTRIBUTOR_SIZE = 0x10000,
    REDISTRIBUTORS_AT = 0x200000,
    REDISTRIBUTOR_SIZE = 0x20000, /* one for each vCPU */
    DEVICES_AT = 0x10000000,
    MEMORY_AT = 0x40000000,
    TRAMPOLINE_AT = MEMORY_AT,
    DEVICE_TREE_AT = MEMORY_AT + 0x10000,
    DEVICE_TREE_ROOM = 0x10000,
    KERNEL_AT = MEMORY_AT + 0x200000, /* Linux needs a multiple of 2 MiB */
};

/* Each CPU has interrupts of its own. KVM and the device tree number the shared ones from 0. */
enum { PRIVATE_INTERRUPTS = 32, SHARED_INTERRUPTS = 32 };

/* The affinity that KVM gives a vCPU, as in MPIDR_EL1: clusters of 16. */
static inline uint32_t affinity_of(uint32_t index)
{
    return index / 16 << 8 | index % 16;
}
