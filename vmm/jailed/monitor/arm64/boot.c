/* Linux's arm64 boot protocol: the MMU is off, and x0 leads to a device tree that says all else. */
#include <elf.h>
#include <libfdt.h>
#include <sys/param.h>

#include "jailed/monitor/arch.h"
#include "jailed/monitor/arm64/image.h"
#include "jailed/monitor/arm64/layout.h"
#include "jailed/monitor/device_tree.h"
#include "lib/base/descriptor.h"
#include "lib/base/linux_calls.h"

enum { LARGEST_PAGE = 0x10000 };

/* Linux comes as an Image, and firmware as ELF. */
static bool load_kernel(const struct guest_memory *memory, int file, struct loaded_kernel *kernel,
                        struct error *error)
{
    char start[SELFMAG];
    if (read_exact_at(file, start, sizeof start, 0) && memcmp(start, ELFMAG, SELFMAG) == 0)
        return load_elf(memory, file, EM_AARCH64, GUEST_ADDRESS(KERNEL_AT), kernel, error);
    return load_image(memory, file, GUEST_ADDRESS(KERNEL_AT), kernel, error);
}

static void write_trampoline(const struct guest_memory *memory, struct guest_address entry)
{
    struct {
        uint32_t code[2];
        uint64_t entry;
    } jump = {{0x58000044, 0xd61f0080}, entry.value}; /* ldr x4, entry; br x4 */
    memcpy(boot_area(memory, TRAMPOLINE_AT, sizeof jump), &jump, sizeof jump);
}

static bool write_device_tree(const struct guest_memory *memory, const struct machine *machine,
                              uint64_t initramfs_at, uint64_t initramfs_size, struct error *error)
{
    struct {
        uint64_t layout;
        uint8_t generator[32];
    } seeds;
    if (random_draw(&seeds, sizeof seeds) != sizeof seeds)
        return fail_errno(error, "cannot draw the kernel's random seed");
    void *tree = boot_area(memory, DEVICE_TREE_AT, DEVICE_TREE_ROOM);
    if (!device_tree_build(tree, &(size_t){DEVICE_TREE_ROOM}, machine, error))
        return false;
    int result = fdt_open_into(tree, tree, DEVICE_TREE_ROOM);
    int chosen = result ?: fdt_add_subnode(tree, 0, "chosen");
    const char *words = machine->command_line;
    /* clang-format off */
    result = MIN(chosen, 0)
        ?: fdt_setprop(tree, chosen, "bootargs", words, (int)strlen(words) + 1)
        ?: fdt_setprop_u64(tree, chosen, "linux,initrd-start", initramfs_at)
        ?: fdt_setprop_u64(tree, chosen, "linux,initrd-end", initramfs_at + initramfs_size)
        ?: fdt_setprop_u64(tree, chosen, "kaslr-seed", seeds.layout)
        ?: fdt_setprop(tree, chosen, "rng-seed", seeds.generator, sizeof seeds.generator)
        ?: fdt_pack(tree);
    /* clang-format on */
    return result == 0 || fail(error, "cannot build the device tree: %s", fdt_strerror(result));
}

bool arch_load(const struct guest_memory *memory, const struct machine *machine,
               const struct boot_files *files, struct error *error)
{
    struct loaded_kernel kernel;
    if (!load_kernel(memory, files->kernel, &kernel, error))
        return false;

    /* It has to be near the kernel. */
    struct guest_address initramfs_at = {(kernel.end.value / LARGEST_PAGE + 1) * LARGEST_PAGE};
    void *initramfs = guest_memory_at(memory, initramfs_at, files->initramfs_size, GUEST_WRITE);
    if (!initramfs)
        return fail(error,
                    "the kernel leaves no room for its initramfs; raise `memory` under [machine]");
    if (!read_exact_at(files->initramfs, initramfs, files->initramfs_size, 0))
        return fail_errno(error, "cannot read the initramfs");

    write_trampoline(memory, kernel.entry);
    return write_device_tree(memory, machine, initramfs_at.value, files->initramfs_size, error);
}
