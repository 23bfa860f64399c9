/* The guest's physical address space. */
#pragma once

#include <stdint.h>

enum {
    GDT_AT = 0x500,
    TRAMPOLINE_AT = 0x1000,
    BOOT_PARAMS_AT = 0x7000,
    PAGE_TABLES_AT = 0x9000, /* a top table, a table of gigabytes, and four of 2 MiB pages */
    COMMAND_LINE_AT = 0x20000,
    RNG_SEED_AT = 0x21000,
    DEVICE_TREE_AT = 0x22000,
    DEVICE_TREE_ROOM = 0x10000,
    BASE_MEMORY_END = 0x9fc00,
    ACPI_AT = 0xe0000, /* where a PC's firmware has it, which is not listed as RAM */
    ACPI_ROOM = 0x1000,
    KERNEL_LOWEST_AT = 0x100000,
};

#define LOW_MEMORY_END UINT64_C(0xc0000000)
#define DEVICES_AT UINT64_C(0xd0000000)
#define IOAPIC_AT UINT64_C(0xfec00000)
#define LAPIC_AT UINT64_C(0xfee00000)
#define KVM_TSS_AT UINT64_C(0xfffbd000)
#define HIGH_MEMORY_AT UINT64_C(0x100000000)

/* Lower pins are the legacy timer's, keyboard's and serial ports', which a kernel may claim. */
enum { FIRST_DEVICE_PIN = 5, IOAPIC_PINS = 24 };

/* The selectors that Linux's 64-bit boot protocol expects. */
enum { CODE_SELECTOR = 0x10, DATA_SELECTOR = 0x18, GDT_ENTRIES = 4 };
