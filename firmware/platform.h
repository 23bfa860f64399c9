/* What firmware needs of its architecture. Interrupts stay off: drivers poll. */
#pragma once

#include <stdint.h>

extern const void *platform_device_tree;
extern uint64_t platform_memory_size;

/* The part of the address space where devices may be. */
extern const uint64_t platform_devices_start, platform_devices_end;

/* A device's register. */
uint32_t platform_read(uint64_t address);
void platform_write(uint64_t address, uint32_t value);

/* Calls `found` for each device of this architecture's tradition that answers. */
void platform_probe_legacy(void (*found)(const char *name));
void platform_relax(void);
_Noreturn void platform_reset(void);
_Noreturn void platform_hang(void);

/* The firmware's own main. */
_Noreturn void agent_main(void);
