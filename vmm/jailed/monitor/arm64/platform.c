/* The arm64 machine: RAM in one piece, and KVM's own interrupt controller, timer and PSCI. It has
 * no RTC, PCI, ACPI, UEFI or serial port. */
#include <libfdt.h>
#include <stdio.h>
#include <sys/param.h>

#include "jailed/monitor/arch.h"
#include "jailed/monitor/arm64/gic.h"
#include "jailed/monitor/arm64/layout.h"
#include "jailed/monitor/arm64/registers.h"
#include "jailed/monitor/device_tree.h"
#include "jailed/monitor/report.h"
#include "jailed/monitor/virtio/mmio.h"

_Static_assert((int)MACHINE_DEVICES_MAX <= (int)SHARED_INTERRUPTS,
               "each device has its own interrupt");

/* In the numbering of the GIC's binding. */
enum { SHARED = 0, PRIVATE = 1, RISING_EDGE = 1, LEVEL_HIGH = 4 };

/* The type is the width of the guest's addresses. KVM's default is more than some CPUs have, and
 * less than the largest guests need. */
unsigned long arch_vm_type(int kvm, uint64_t memory_size)
{
    enum { DEFAULT_BITS = 40 };
    int most = ioctl(kvm, KVM_CHECK_EXTENSION, KVM_CAP_ARM_VM_IPA_SIZE);
    int needed = 64 - __builtin_clzll(MEMORY_AT + memory_size - 1);
    return most > 0 ? (unsigned long)MIN(most, MAX(needed, DEFAULT_BITS)) : 0;
}

void arch_lay_out_memory(uint64_t size, struct guest_memory *memory)
{
    memory->regions[memory->region_count++] =
        (struct memory_region){.start = {MEMORY_AT}, .size = size};
}

struct guest_address arch_device_address(uint32_t index)
{
    return GUEST_ADDRESS(DEVICES_AT + (uint64_t)index * VIRTIO_MMIO_WINDOW);
}

uint32_t arch_device_interrupt(uint32_t index)
{
    return index;
}

/* Without this, KVM_RUN fails as if the host were at fault; see arch_handle_exit. */
bool arch_prepare_vm(const struct vm *vm, struct error *error)
{
    return KVM_CALL(vm->fd, KVM_ENABLE_CAP,
                    &(struct kvm_enable_cap){.cap = KVM_CAP_ARM_NISV_TO_USER}, error);
}

bool arch_prepare_vcpu(const struct vm *vm, int vcpu, uint32_t index, uint32_t count,
                       struct error *error)
{
    return registers_prepare(vm, vcpu, index == 0, error) &&
           (index + 1 < count || gic_create(vm, error));
}

/* clang-format off */
static int describe_cpu(void *tree, uint32_t index)
{
    return device_tree_begin_cpu(tree, affinity_of(index))
        ?: fdt_property_string(tree, "compatible", "arm,armv8")
        ?: fdt_property_string(tree, "enable-method", "psci")
        ?: fdt_end_node(tree);
}

static int describe_psci(void *tree)
{
    return fdt_begin_node(tree, "psci")
        ?: fdt_property_string(tree, "compatible", "arm,psci-0.2")
        ?: fdt_property_string(tree, "method", "hvc")
        ?: fdt_end_node(tree);
}

static int describe_memory(void *tree, uint64_t size)
{
    char name[32];
    fdt64_t range[] = {cpu_to_fdt64(MEMORY_AT), cpu_to_fdt64(size)};
    snprintf(name, sizeof name, "memory@%x", MEMORY_AT);
    return fdt_begin_node(tree, name)
        ?: fdt_property_string(tree, "device_type", "memory")
        ?: fdt_property(tree, "reg", range, sizeof range)
        ?: fdt_end_node(tree);
}

static int describe_gic(void *tree, uint32_t cpus)
{
    char name[32];
    fdt64_t ranges[] = {cpu_to_fdt64(DISTRIBUTOR_AT), cpu_to_fdt64(DISTRIBUTOR_SIZE),
                        cpu_to_fdt64(REDISTRIBUTORS_AT),
                        cpu_to_fdt64((uint64_t)cpus * REDISTRIBUTOR_SIZE)};
    snprintf(name, sizeof name, "interrupt-controller@%x", DISTRIBUTOR_AT);
    return fdt_begin_node(tree, name)
        ?: fdt_property_string(tree, "compatible", "arm,gic-v3")
        ?: fdt_property(tree, "reg", ranges, sizeof ranges)
        ?: fdt_property(tree, "interrupt-controller", "", 0)
        ?: fdt_property_u32(tree, "#interrupt-cells", 3)
        ?: fdt_property_u32(tree, "phandle", INTERRUPT_CONTROLLER_PHANDLE)
        ?: fdt_end_node(tree);
}

static int describe_timer(void *tree)
{
    /* KVM's defaults, for the secure, physical, virtual and hypervisor's timers. */
    static const uint32_t lines[] = {13, 14, 11, 10};
    fdt32_t cells[COUNT_OF(lines)][3];
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        cells[i][0] = cpu_to_fdt32(PRIVATE);
        cells[i][1] = cpu_to_fdt32(lines[i]);
        cells[i][2] = cpu_to_fdt32(LEVEL_HIGH);
    }
    return fdt_begin_node(tree, "timer")
        ?: fdt_property_string(tree, "compatible", "arm,armv8-timer")
        ?: fdt_property(tree, "interrupts", cells, sizeof cells)
        ?: fdt_property(tree, "always-on", "", 0)
        ?: fdt_end_node(tree);
}

/* The first is a property of the root, which every device inherits. */
int arch_describe_platform(void *tree, const struct machine *machine)
{
    return fdt_property(tree, "dma-coherent", "", 0)
        ?: device_tree_add_cpus(tree, machine->cpus, describe_cpu)
        ?: describe_psci(tree)
        ?: describe_memory(tree, machine->memory)
        ?: describe_gic(tree, machine->cpus)
        ?: describe_timer(tree);
}
/* clang-format on */

int arch_describe_interrupt(void *tree, uint32_t interrupt)
{
    fdt32_t cells[] = {cpu_to_fdt32(SHARED), cpu_to_fdt32(interrupt), cpu_to_fdt32(RISING_EDGE)};
    return fdt_property(tree, "interrupts", cells, sizeof cells);
}

bool arch_handle_exit(struct kvm_run *run)
{
    /* The CPU describes only plain loads and stores to KVM. A pair, for instance, is not one. */
    if (run->exit_reason == KVM_EXIT_ARM_NISV)
        report_end(
            MONITOR_GUEST_STUCK, 0,
            "the guest reached outside its memory with an instruction that KVM cannot emulate");
    return false;
}
