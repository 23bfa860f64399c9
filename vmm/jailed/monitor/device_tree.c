#include "jailed/monitor/device_tree.h"

#include <inttypes.h>
#include <libfdt.h>
#include <stdio.h>

#include "jailed/monitor/arch.h"
#include "jailed/monitor/virtio/mmio.h"

/* The formatter would put each chain of `?:` on one line. */
// clang-format off
int device_tree_begin_device(void *tree, const char *name, const char *compatible,
                             struct guest_address address, uint64_t size)
{
    char node[64];
    fdt64_t range[] = {cpu_to_fdt64(address.value), cpu_to_fdt64(size)};
    snprintf(node, sizeof node, "%s@%" PRIx64, name, address.value);
    return fdt_begin_node(tree, node)
        ?: fdt_property(tree, "compatible", compatible, (int)strlen(compatible) + 1)
        ?: fdt_property(tree, "reg", range, sizeof range);
}

int device_tree_begin_cpu(void *tree, uint32_t id)
{
    char node[16];
    snprintf(node, sizeof node, "cpu@%x", id);
    return fdt_begin_node(tree, node)
        ?: fdt_property_string(tree, "device_type", "cpu")
        ?: fdt_property_u32(tree, "reg", id);
}

int device_tree_add_cpus(void *tree, uint32_t count, int (*describe)(void *tree, uint32_t index))
{
    int result = fdt_begin_node(tree, "cpus")
        ?: fdt_property_u32(tree, "#address-cells", 1)
        ?: fdt_property_u32(tree, "#size-cells", 0);
    for (uint32_t i = 0; i < count && !result; i++)
        result = describe(tree, i);
    return result ?: fdt_end_node(tree);
}

static int describe_devices(void *tree, const struct machine *machine)
{
    int result = 0;
    for (uint32_t i = 0; i < machine->device_count && !result; i++)
        result = device_tree_begin_device(tree, "virtio", "virtio,mmio", arch_device_address(i),
                                          VIRTIO_MMIO_WINDOW)
            ?: arch_describe_interrupt(tree, arch_device_interrupt(i))
            ?: fdt_end_node(tree);
    return result;
}

static int begin_root(void *tree)
{
    return fdt_begin_node(tree, "")
        ?: fdt_property_string(tree, "compatible", "cordon,microvm")
        ?: fdt_property_u32(tree, "#address-cells", 2)
        ?: fdt_property_u32(tree, "#size-cells", 2)
        ?: fdt_property_u32(tree, "interrupt-parent", INTERRUPT_CONTROLLER_PHANDLE);
}

bool device_tree_build(void *tree, size_t *size, const struct machine *machine, struct error *error)
{
    int result = fdt_create(tree, (int)*size)
        ?: fdt_finish_reservemap(tree)
        ?: begin_root(tree)
        ?: arch_describe_platform(tree, machine)
        ?: describe_devices(tree, machine)
        ?: fdt_end_node(tree)
        ?: fdt_finish(tree);
    if (result)
        return fail(error, "cannot build the device tree: %s", fdt_strerror(result));
    *size = fdt_totalsize(tree);
    return true;
}
// clang-format on
