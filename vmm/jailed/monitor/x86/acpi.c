/* ACPI 6.5's hardware-reduced platform, which has no fixed registers, timer or interrupt of its
 * own. The tables only describe: they have no method, and add nothing for the monitor to emulate.
 */
#include "jailed/monitor/x86/acpi.h"

#include <string.h>

#include "jailed/monitor/arch.h"
#include "jailed/monitor/virtio/mmio.h"

enum { LENGTH_AT = 4, CHECKSUM_AT = 9, ALIGNMENT = 16 };

struct writer {
    uint8_t *area;
    size_t length;
};

static void put(struct writer *to, const void *bytes, size_t size)
{
    INVARIANT(size <= ACPI_ROOM - to->length);
    memcpy(to->area + to->length, bytes, size);
    to->length += size;
}

#define PUT_TEXT(to, text) put(to, text, sizeof(text) - 1)
#define PUT_BYTES(to, ...) put(to, (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))
#define PUT_NUMBER(to, type, value) put(to, &(type){(type)(value)}, sizeof(type))

static uint8_t checksum(const uint8_t *bytes, size_t size)
{
    unsigned sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += bytes[i];
    return (uint8_t)-sum;
}

static size_t begin_table(struct writer *to, const char *signature, uint8_t revision)
{
    size_t start = to->length += -to->length % ALIGNMENT;
    put(to, signature, 4);
    PUT_BYTES(to, 0, 0, 0, 0, revision, 0);
    PUT_TEXT(to, "CORDON"
                 "MICROVM \1\0\0\0"
                 "CRDN\1\0\0\0");
    return start;
}

/* Returns its address. */
static uint64_t end_table(struct writer *to, size_t start)
{
    uint32_t length = (uint32_t)(to->length - start);
    memcpy(to->area + start + LENGTH_AT, &length, sizeof length);
    to->area[start + CHECKSUM_AT] = checksum(to->area + start, length);
    return ACPI_AT + start;
}

/* Device (\_SB.VIOx) { _HID, _UID, and a _CRS of its window and its interrupt }, in AML. */
static void put_device(struct writer *to, uint32_t index)
{
    enum { NAME = 0x08, BYTE = 0x0a, STRING = 0x0d, BUFFER = 0x11, TWO_BYTE_LENGTH = 0x40 };
    enum { FIXED_MEMORY = 0x86, WRITABLE = 1, INTERRUPT = 0x89, CONSUMED_ON_EDGE = 3, END = 0x79 };
    enum { RESOURCES_SIZE = 12 + 9 + 2 };
    _Static_assert(MACHINE_DEVICES_MAX <= 26, "a letter names each device");
    PUT_BYTES(to, 0x5b, 0x82);
    size_t start = to->length;
    PUT_TEXT(to, "\0\0\\._SB_VIO");
    PUT_BYTES(to, (uint8_t)('A' + index));
    PUT_BYTES(to, NAME, '_', 'H', 'I', 'D', STRING);
    PUT_TEXT(to, "LNRO0005\0");
    PUT_BYTES(to, NAME, '_', 'U', 'I', 'D', BYTE, (uint8_t)index);
    PUT_BYTES(to, NAME, '_', 'C', 'R', 'S', BUFFER, 3 + RESOURCES_SIZE, BYTE, RESOURCES_SIZE);
    PUT_BYTES(to, FIXED_MEMORY, 9, 0, WRITABLE);
    PUT_NUMBER(to, uint32_t, arch_device_address(index).value);
    PUT_NUMBER(to, uint32_t, VIRTIO_MMIO_WINDOW);
    PUT_BYTES(to, INTERRUPT, 6, 0, CONSUMED_ON_EDGE, 1);
    PUT_NUMBER(to, uint32_t, arch_device_interrupt(index));
    PUT_BYTES(to, END, 0);
    to->area[start] = TWO_BYTE_LENGTH | ((to->length - start) & 0xf);
    to->area[start + 1] = (uint8_t)((to->length - start) >> 4);
}

static uint64_t put_dsdt(struct writer *to, const struct machine *machine)
{
    size_t start = begin_table(to, "DSDT", 2);
    for (uint32_t i = 0; i < machine->device_count; i++)
        put_device(to, i);
    return end_table(to, start);
}

static uint64_t put_fadt(struct writer *to, uint64_t dsdt)
{
    enum { BOOT_FLAGS_AT = 109, FLAGS_AT = 112, MINOR_AT = 131, DSDT_AT = 140, SIZE = 276 };
    enum { NO_VGA = 1 << 2, NO_MSI = 1 << 3, NO_CMOS_CLOCK = 1 << 5 };
    enum { NO_FIXED_BUTTONS = 1 << 4 | 1 << 5, HARDWARE_REDUCED = 1 << 20 };
    size_t start = begin_table(to, "FACP", 6);
    to->length = start + BOOT_FLAGS_AT;
    PUT_NUMBER(to, uint16_t, NO_VGA | NO_MSI | NO_CMOS_CLOCK);
    to->length = start + FLAGS_AT;
    PUT_NUMBER(to, uint32_t, NO_FIXED_BUTTONS | HARDWARE_REDUCED);
    to->length = start + MINOR_AT;
    PUT_BYTES(to, 5);
    to->length = start + DSDT_AT;
    PUT_NUMBER(to, uint64_t, dsdt);
    to->length = start + SIZE;
    return end_table(to, start);
}

static uint64_t put_madt(struct writer *to, uint32_t cpus)
{
    enum { LOCAL_APIC = 0, IO_APIC = 1, ENABLED = 1 };
    size_t start = begin_table(to, "APIC", 6);
    PUT_NUMBER(to, uint32_t, LAPIC_AT);
    PUT_NUMBER(to, uint32_t, 0); /* no PIC to use */
    for (uint32_t i = 0; i < cpus; i++)
        PUT_BYTES(to, LOCAL_APIC, 8, (uint8_t)i, (uint8_t)i, ENABLED, 0, 0, 0);
    PUT_BYTES(to, IO_APIC, 12, 0, 0);
    PUT_NUMBER(to, uint32_t, IOAPIC_AT);
    PUT_NUMBER(to, uint32_t, 0); /* its first interrupt */
    return end_table(to, start);
}

void acpi_build(uint8_t area[ACPI_ROOM], const struct machine *machine)
{
    enum { POINTER_SIZE = 36, FIRST_SUM_AT = 8, FIRST_PART_SIZE = 20, SECOND_SUM_AT = 32 };
    struct writer to = {area, POINTER_SIZE};
    uint64_t fadt = put_fadt(&to, put_dsdt(&to, machine));
    uint64_t madt = put_madt(&to, machine->cpus);
    size_t start = begin_table(&to, "XSDT", 1);
    PUT_NUMBER(&to, uint64_t, fadt);
    PUT_NUMBER(&to, uint64_t, madt);
    uint64_t xsdt = end_table(&to, start);

    to.length = 0;
    PUT_TEXT(&to, "RSD PTR \0CORDON\2\0\0\0\0");
    PUT_NUMBER(&to, uint32_t, POINTER_SIZE);
    PUT_NUMBER(&to, uint64_t, xsdt);
    area[FIRST_SUM_AT] = checksum(area, FIRST_PART_SIZE);
    area[SECOND_SUM_AT] = checksum(area, POINTER_SIZE);
}
