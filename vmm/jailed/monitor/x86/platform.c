/* The x86-64 machine: RAM around a hole below 4 GiB, and KVM's own interrupt controllers. It has no
 * PIT, RTC, PCI, ACPI hardware or serial port; time comes from kvmclock and the TSC deadline timer.
 */
#include <libfdt.h>
#include <sys/param.h>

#include "jailed/monitor/arch.h"
#include "jailed/monitor/device_tree.h"
#include "jailed/monitor/virtio/mmio.h"
#include "jailed/monitor/x86/layout.h"

_Static_assert(FIRST_DEVICE_PIN + MACHINE_DEVICES_MAX <= IOAPIC_PINS,
               "each device has its own pin");

enum { APIC_WINDOW = 0x1000, RISING_EDGE = 3 /* in the ce4100 binding's numbering */ };

unsigned long arch_vm_type(int kvm, uint64_t memory_size)
{
    return 0;
}

void arch_lay_out_memory(uint64_t size, struct guest_memory *memory)
{
    memory->regions[memory->region_count++] =
        (struct memory_region){.size = MIN(size, LOW_MEMORY_END)};
    if (size > LOW_MEMORY_END)
        memory->regions[memory->region_count++] =
            (struct memory_region){.start = {HIGH_MEMORY_AT}, .size = size - LOW_MEMORY_END};
}

struct guest_address arch_device_address(uint32_t index)
{
    return GUEST_ADDRESS(DEVICES_AT + (uint64_t)index * VIRTIO_MMIO_WINDOW);
}

uint32_t arch_device_interrupt(uint32_t index)
{
    return FIRST_DEVICE_PIN + index;
}

/* KVM always has a PIC. A kernel that finds one sets it up and clears every pin of the I/O APIC,
 * which takes some 400 exits. Its probe writes a mask and reads that back; a PIC that is waiting
 * for the second word of its initialisation takes the write as that word, and so fails the probe.
 */
static bool hide_pic(const struct vm *vm, struct error *error)
{
    struct kvm_irqchip pic = {.chip_id = KVM_IRQCHIP_PIC_MASTER,
                              .chip.pic = {.imr = 0xff, .init_state = 1}};
    return KVM_CALL(vm->fd, KVM_SET_IRQCHIP, &pic, error);
}

/* Before Linux 5.18 there is no such switch, and only CPUID hides the counters. */
static bool turn_counters_off(const struct vm *vm, struct error *error)
{
    enum { CAPABILITY = 212, DISABLE = 1 }; /* KVM_CAP_PMU_CAPABILITY, which older headers lack */
    struct kvm_enable_cap off = {.cap = CAPABILITY, .args = {DISABLE}};
    return ioctl(vm->fd, KVM_CHECK_EXTENSION, CAPABILITY) <= 0 ||
           KVM_CALL(vm->fd, KVM_ENABLE_CAP, &off, error);
}

bool arch_prepare_vm(const struct vm *vm, struct error *error)
{
    if (ioctl(vm->kvm, KVM_CHECK_EXTENSION, KVM_CAP_TSC_DEADLINE_TIMER) <= 0)
        return fail(error, "this host's KVM has no TSC deadline timer");
    return turn_counters_off(vm, error) && KVM_CALL(vm->fd, KVM_SET_TSS_ADDR, KVM_TSS_AT, error) &&
           KVM_CALL(vm->fd, KVM_CREATE_IRQCHIP, 0, error) && hide_pic(vm, error);
}

/* The formatter would put each chain of `?:` on one line. */
// clang-format off
static int describe_cpu(void *tree, uint32_t index)
{
    return device_tree_begin_cpu(tree, index) ?: fdt_end_node(tree);
}

static int describe_lapic(void *tree)
{
    return device_tree_begin_device(tree, "lapic", "intel,ce4100-lapic", GUEST_ADDRESS(LAPIC_AT),
                                    APIC_WINDOW)
        ?: fdt_property(tree, "intel,virtual-wire-mode", "", 0)
        ?: fdt_end_node(tree);
}

static int describe_ioapic(void *tree)
{
    return device_tree_begin_device(tree, "ioapic", "intel,ce4100-ioapic",
                                    GUEST_ADDRESS(IOAPIC_AT), APIC_WINDOW)
        ?: fdt_property(tree, "interrupt-controller", "", 0)
        ?: fdt_property_u32(tree, "#interrupt-cells", 2)
        ?: fdt_property_u32(tree, "phandle", INTERRUPT_CONTROLLER_PHANDLE)
        ?: fdt_end_node(tree);
}

int arch_describe_platform(void *tree, const struct machine *machine)
{
    return device_tree_add_cpus(tree, machine->cpus, describe_cpu)
        ?: describe_lapic(tree)
        ?: describe_ioapic(tree);
}
// clang-format on

int arch_describe_interrupt(void *tree, uint32_t interrupt)
{
    fdt32_t cells[] = {cpu_to_fdt32(interrupt), cpu_to_fdt32(RISING_EDGE)};
    return fdt_property(tree, "interrupts", cells, sizeof cells);
}

bool arch_handle_exit(struct kvm_run *run)
{
    if (run->exit_reason != KVM_EXIT_IO)
        return false;
    /* No port has a device behind it. */
    if (run->io.direction == KVM_EXIT_IO_IN)
        memset((uint8_t *)run + run->io.data_offset, 0xff, (size_t)run->io.size * run->io.count);
    return true;
}
