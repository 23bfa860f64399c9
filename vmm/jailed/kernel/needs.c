/* A kernel without a console or a timer cannot say what it lacks, so that is found out beforehand.
 * Few kernels carry their configuration. But each option puts some string in the kernel, such as a
 * parameter's or a driver's name. One that is there by chance leaves the refusal to cordon-init. */
#include "jailed/kernel/needs.h"

#include <elf.h>
#include <string.h>

#include "lib/base/buffer.h"

enum { OLDEST_MAJOR = 5, OLDEST_MINOR = 14 }; /* for cgroup.kill */

static const struct {
    const char *option, *sign;
    uint16_t only_on;
} core[] = {
    {"BLK_DEV_INITRD", "retain_initrd", 0}, {"DEVTMPFS", "devtmpfs.mount=", 0},
    {"UNIX98_PTYS", "ptmxmode", 0},         {"POSIX_MQUEUE", "mqueue_inode_cache", 0},
    {"INET", "ping_group_range", 0},        {"CGROUPS", "cgroup.subtree_control", 0},
    {"MEMCG", "cgroup.memory=", 0},         {"KVM_GUEST", "no-kvmclock", EM_X86_64},
};

enum need { ALWAYS, FOR_NETWORK, FOR_FILES, IF_THERE };

/* In the order of loading, so that the console shows whatever goes wrong after it. */
static const struct {
    const char *option, *module, *sign;
    enum need need;
} drivers[] = {
    {"VIRTIO_MMIO", "virtio_mmio", "virtio,mmio", ALWAYS},
    {"VIRTIO_CONSOLE", "virtio_console", "", IF_THERE},
    {"HW_RANDOM_VIRTIO", "virtio_rng", "", IF_THERE},
    {"VIRTIO_BALLOON", "virtio_balloon", "", IF_THERE},
    {"VIRTIO_VSOCKETS", "vmw_vsock_virtio_transport", "vmw_vsock_virtio_transport", ALWAYS},
    {"VIRTIO_BLK", "virtio_blk", "virtio_blk", ALWAYS},
    {"VIRTIO_NET", "virtio_net", "virtio_net", FOR_NETWORK},
    {"SQUASHFS", "squashfs", "squashfs_inode_cache", ALWAYS},
    {"EXT4_FS", "ext4", "ext4_inode_cache", ALWAYS},
    {"OVERLAY_FS", "overlay", "ovl_inode", ALWAYS},
    {"EROFS_FS", "erofs", "erofs_inode", FOR_FILES},
    {"UNIX", "unix", "", IF_THERE},
    {"IPV6", "ipv6", "", IF_THERE},
};

static bool has(struct cursor code, const char *sign)
{
    return memmem(code.bytes, code.left, sign, strlen(sign));
}

static void note(struct buffer *lacking, const char *option)
{
    buffer_add_text(lacking, lacking->length ? ", CONFIG_" : "CONFIG_");
    buffer_add_text(lacking, option);
}

bool needs_check_core(struct cursor code, uint16_t machine, struct kernel_facts *facts,
                      struct error *error)
{
    char *rest;
    unsigned long major = strtoul(facts->release, &rest, 10);
    unsigned long minor = strtoul(rest + (*rest == '.'), NULL, 10);
    if (major < OLDEST_MAJOR || (major == OLDEST_MAJOR && minor < OLDEST_MINOR))
        return fail(error, "it is Linux %s; give %d.%d or later", facts->release, OLDEST_MAJOR,
                    OLDEST_MINOR);

    AUTO_BUFFER struct buffer lacking = {0};
    for (size_t i = 0; i < COUNT_OF(core); i++)
        if ((!core[i].only_on || core[i].only_on == machine) && !has(code, core[i].sign))
            note(&lacking, core[i].option);
    facts->uses_acpi = machine == EM_X86_64 && has(code, "acpi_force_table_verification");
    if (machine == EM_X86_64 && !facts->uses_acpi && !has(code, "intel,ce4100-lapic"))
        note(&lacking, "ACPI");
    return lacking.length == 0 ||
           fail(error, "it was built without %s; give one that has that", buffer_text(&lacking));
}

bool needs_check_drivers(struct cursor code, const struct catalog *catalog,
                         struct load_order *order, struct kernel_facts *facts, struct error *error)
{
    AUTO_BUFFER struct buffer lacking = {0};
    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        const struct module *module = catalog ? catalog_module(catalog, drivers[i].module) : NULL;
        if (module && !catalog_order(catalog, module, true, order, error))
            return false;
        if (module || has(code, drivers[i].sign))
            continue;
        facts->lacks_network |= drivers[i].need == FOR_NETWORK;
        facts->lacks_erofs |= drivers[i].need == FOR_FILES;
        if (drivers[i].need == ALWAYS || (drivers[i].need == FOR_FILES && catalog))
            note(&lacking, drivers[i].option);
    }
    if (lacking.length > 0 && !catalog)
        return fail(
            error, "it does not have %s built in; name the folder of its `modules` under [machine]",
            buffer_text(&lacking));
    if (lacking.length > 0)
        return fail(error, "neither it nor its modules have %s; give a kernel that does",
                    buffer_text(&lacking));

    for (size_t i = 0; catalog && i < order->count; i++) {
        const struct module *module = &catalog->modules[order->places[i]];
        for (size_t j = 0; j < module->depends.count; j++)
            if (!catalog_module(catalog, module->depends.items[j]))
                return fail(error, "its module %s needs %s, which is missing; give the whole tree",
                            module->name, module->depends.items[j]);
    }
    return true;
}
