#include "platform.h"

#include <libfdt.h>

const void *platform_device_tree;
uint64_t platform_memory_size;
const uint64_t platform_devices_start = 0x1000000, platform_devices_end = 0x40000000;

/* NOLINTNEXTLINE(bugprone-reserved-identifier): libfdt's stack protector reads it. */
const uintptr_t __stack_chk_guard = 0xff0a0000;

/* KVM cannot emulate an access that also steps its address, which the compiler might choose. */
uint32_t platform_read(uint64_t address)
{
    uint32_t value;
    __asm__ volatile("ldr %w0, [%1]; dsb ld" : "=r"(value) : "r"(address) : "memory");
    return value;
}

void platform_write(uint64_t address, uint32_t value)
{
    __asm__ volatile("dsb st; str %w0, [%1]" : : "r"(value), "r"(address) : "memory");
}

void platform_probe_legacy(void (*found)(const char *name))
{
    /* arm64 has no fixed addresses. These are where QEMU has each, at a register that is never all
     * ones. */
    static const struct {
        const char *name;
        uint64_t address;
    } devices[] = {
        {"serial port", 0x9000fe0},
        {"real-time clock", 0x9010fe0},
        {"PCI bus", 0x3f000000},
    };
    for (size_t i = 0; i < sizeof devices / sizeof *devices; i++)
        if (platform_read(devices[i].address) != UINT32_MAX)
            found(devices[i].name);
}

void platform_relax(void)
{
    __asm__ volatile("" ::: "memory");
}

void platform_reset(void)
{
    register uint64_t call __asm__("x0") = 0x84000009; /* PSCI's SYSTEM_RESET */
    __asm__ volatile("hvc #0" : "+r"(call) : : "memory");
    platform_hang();
}

void platform_hang(void)
{
    for (;;)
        __asm__ volatile("wfi");
}

_Noreturn void platform_start(const void *tree);

void platform_start(const void *tree)
{
    const fdt64_t *range = fdt_getprop(tree, fdt_path_offset(tree, "/memory"), "reg", NULL);
    platform_device_tree = tree;
    platform_memory_size = fdt64_ld(range + 1);
    agent_main();
}
