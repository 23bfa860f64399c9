/* Linux's 64-bit boot protocol, with a random seed as setup_data. The device list goes there too,
 * as a device tree, or else into ACPI tables. */
#include <asm/bootparam.h>
#include <asm/e820.h>
#include <elf.h>
#include <string.h>
#include <sys/param.h>

#include "jailed/monitor/arch.h"
#include "jailed/monitor/device_tree.h"
#include "jailed/monitor/x86/acpi.h"
#include "jailed/monitor/x86/bzimage.h"
#include "jailed/monitor/x86/layout.h"
#include "lib/base/descriptor.h"
#include "lib/base/linux_calls.h"

enum { PAGE = 4096, SEED_SIZE = 32, RNG_SEED_DATA = 9 /* SETUP_RNG_SEED, since Linux 6.0 */ };

/* Maps the first 4 GiB to themselves, devices included. */
static void write_page_tables(const struct guest_memory *memory)
{
    enum { ENTRIES = 512, GIGABYTES = 4, PRESENT_WRITABLE = 3, LARGE = 0x80 };
    uint64_t(*tables)[ENTRIES] =
        boot_area(memory, PAGE_TABLES_AT, (2 + GIGABYTES) * sizeof *tables);
    tables[0][0] = (PAGE_TABLES_AT + PAGE) | PRESENT_WRITABLE;
    for (uint64_t gigabyte = 0; gigabyte < GIGABYTES; gigabyte++) {
        tables[1][gigabyte] = (PAGE_TABLES_AT + (2 + gigabyte) * PAGE) | PRESENT_WRITABLE;
        for (uint64_t i = 0; i < ENTRIES; i++)
            tables[2 + gigabyte][i] = gigabyte << 30 | i << 21 | LARGE | PRESENT_WRITABLE;
    }
}

static void write_entry_code(const struct guest_memory *memory, struct guest_address entry)
{
    static const uint64_t segments[GDT_ENTRIES] = {[CODE_SELECTOR / 8] = 0x00af9b000000ffff,
                                                   [DATA_SELECTOR / 8] = 0x00cf93000000ffff};
    memcpy(boot_area(memory, GDT_AT, sizeof segments), segments, sizeof segments);

    uint8_t trampoline[] = {0x48, 0xb8, [10] = 0xff, 0xe0}; /* movabs $entry, %rax; jmp *%rax */
    memcpy(trampoline + 2, &entry.value, sizeof entry.value);
    memcpy(boot_area(memory, TRAMPOLINE_AT, sizeof trampoline), trampoline, sizeof trampoline);
}

static bool write_setup_data(const struct guest_memory *memory, const struct machine *machine,
                             struct error *error)
{
    struct setup_data *seed = boot_area(memory, RNG_SEED_AT, sizeof *seed + SEED_SIZE);
    *seed = (struct setup_data){.type = RNG_SEED_DATA, .len = SEED_SIZE};
    if (random_draw(seed->data, SEED_SIZE) != SEED_SIZE)
        return fail_errno(error, "cannot draw the kernel's random seed");
    if (machine->uses_acpi) {
        acpi_build(boot_area(memory, ACPI_AT, ACPI_ROOM), machine);
        return true;
    }

    seed->next = DEVICE_TREE_AT;
    struct setup_data *tree = boot_area(memory, DEVICE_TREE_AT, DEVICE_TREE_ROOM);
    size_t size = DEVICE_TREE_ROOM - sizeof *tree;
    if (!device_tree_build(tree->data, &size, machine, error))
        return false;
    *tree = (struct setup_data){.type = SETUP_DTB, .len = (uint32_t)size};
    return true;
}

static void add_ram(struct boot_params *params, uint64_t start, uint64_t end)
{
    params->e820_table[params->e820_entries++] =
        (struct boot_e820_entry){start, end - start, E820_RAM};
}

static void write_boot_params(const struct guest_memory *memory, const struct machine *machine,
                              struct setup_header header, uint64_t initramfs_at,
                              uint64_t initramfs_size)
{
    memcpy(boot_area(memory, COMMAND_LINE_AT, sizeof machine->command_line), machine->command_line,
           sizeof machine->command_line);
    struct boot_params *params = boot_area(memory, BOOT_PARAMS_AT, sizeof *params);
    header.type_of_loader = 0xff;
    header.cmd_line_ptr = COMMAND_LINE_AT;
    header.ramdisk_image = (uint32_t)initramfs_at;
    header.ramdisk_size = (uint32_t)initramfs_size;
    header.setup_data = RNG_SEED_AT;
    params->hdr = header;
    params->acpi_rsdp_addr = machine->uses_acpi ? ACPI_AT : 0;
    add_ram(params, 0, BASE_MEMORY_END);
    for (size_t i = 0; i < memory->region_count; i++) {
        const struct memory_region *region = &memory->regions[i];
        add_ram(params, MAX(region->start.value, KERNEL_LOWEST_AT),
                region->start.value + region->size);
    }
}

/* Only a bzImage comes with its part of the boot parameters. */
static bool load_kernel(const struct guest_memory *memory, int file, struct setup_header *header,
                        struct loaded_kernel *kernel, struct error *error)
{
    if (bzimage_read_header(file, header))
        return bzimage_load(memory, file, header, kernel, error);
    *header = (struct setup_header){.boot_flag = 0xaa55,
                                    .header = 0x53726448, /* "HdrS" */
                                    .version = 0x020f};
    return load_elf(memory, file, EM_X86_64, GUEST_ADDRESS(KERNEL_LOWEST_AT), kernel, error);
}

bool arch_load(const struct guest_memory *memory, const struct machine *machine,
               const struct boot_files *files, struct error *error)
{
    struct loaded_kernel kernel;
    struct setup_header header;
    if (!load_kernel(memory, files->kernel, &header, &kernel, error))
        return false;

    uint64_t room = memory->regions[0].size;
    if (kernel.end.value + PAGE > room || files->initramfs_size > room - kernel.end.value - PAGE)
        return fail(error,
                    "the kernel leaves no room for its initramfs; raise `memory` under [machine]");
    uint64_t initramfs_at = (room - files->initramfs_size) / PAGE * PAGE;
    if (!read_exact_at(files->initramfs, boot_area(memory, initramfs_at, files->initramfs_size),
                       files->initramfs_size, 0))
        return fail_errno(error, "cannot read the initramfs");

    write_page_tables(memory);
    write_entry_code(memory, kernel.entry);
    write_boot_params(memory, machine, header, initramfs_at, files->initramfs_size);
    return write_setup_data(memory, machine, error);
}
