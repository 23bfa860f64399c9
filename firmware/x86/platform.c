#include "platform.h"

#include <asm/bootparam.h>
#include <stddef.h>

const void *platform_device_tree;
uint64_t platform_memory_size;
const uint64_t platform_devices_start = 0xc0000000, platform_devices_end = 0xfec00000;

uint32_t platform_read(uint64_t address)
{
    return *(volatile uint32_t *)address;
}

void platform_write(uint64_t address, uint32_t value)
{
    *(volatile uint32_t *)address = value;
}

static uint8_t read_port(uint16_t port)
{
    uint8_t value;
    __asm__ volatile("inb %1, %0" : "=a"(value) : "d"(port));
    return value;
}

static void write_port(uint16_t port, uint8_t value)
{
    __asm__ volatile("outb %0, %1" : : "a"(value), "d"(port));
}

void platform_probe_legacy(void (*found)(const char *name))
{
    /* Each is asked for a register that is never all ones. */
    static const struct {
        const char *name;
        uint16_t select_port;
        uint8_t selection;
        uint16_t port;
    } devices[] = {
        {"serial port", 0x3ff, 0, 0x3fd},       {"second serial port", 0x2ff, 0, 0x2fd},
        {"keyboard controller", 0x80, 0, 0x64}, {"real-time clock", 0x70, 0x0a, 0x71},
        {"interval timer", 0x43, 0xe2, 0x40},   {"PCI bus", 0xcfb, 1, 0xcf8},
    };
    for (size_t i = 0; i < sizeof devices / sizeof *devices; i++) {
        write_port(devices[i].select_port, devices[i].selection);
        if (read_port(devices[i].port) != 0xff)
            found(devices[i].name);
    }
}

/* A port that has no device, so that the host gets its CPU back. Bochs gives it none while its
 * guest has interrupts off. */
void platform_relax(void)
{
    __asm__ volatile("outb %%al, $0x80" ::: "memory");
}

void platform_reset(void)
{
    /* There is no interrupt table, so any fault is a triple one. */
    __builtin_trap();
}

void platform_hang(void)
{
    for (;;)
        __asm__ volatile("cli; hlt");
}

_Noreturn void platform_start(const struct boot_params *params);

void platform_start(const struct boot_params *params)
{
    for (uint64_t at = params->hdr.setup_data; at; at = ((const struct setup_data *)at)->next)
        if (((const struct setup_data *)at)->type == SETUP_DTB)
            platform_device_tree = ((const struct setup_data *)at)->data;
    for (unsigned i = 0; i < params->e820_entries; i++)
        platform_memory_size += params->e820_table[i].size;
    agent_main();
}
