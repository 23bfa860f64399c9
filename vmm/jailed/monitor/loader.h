/* Loads a kernel's file, which may be the user's own and is not trusted. */
#pragma once

#include "jailed/monitor/guest_memory.h"
#include "lib/base/error.h"

struct boot_files {
    int kernel;
    int initramfs;
    uint64_t initramfs_size;
};

struct loaded_kernel {
    struct guest_address entry;
    struct guest_address end;
};

/* A place of our own choosing, which every machine's memory has. */
void *boot_area(const struct guest_memory *memory, uint64_t address, size_t size);

/* Loads a 64-bit ELF file's segments at their physical addresses, none of them below `lowest`. */
bool load_elf(const struct guest_memory *memory, int file, uint16_t elf_machine,
              struct guest_address lowest, struct loaded_kernel *kernel, struct error *error);
