#include "host/sandbox/devices.h"

#include <stdio.h>

#include "host/sandbox/host.h"
#include "lib/base/architecture.h"
#include "lib/protocol/wire.h"

/* A panic resets the machine at once, which ends the monitor. An overlay renames a lower folder
 * only if its path is no longer than redirect_max. */
#define COMMAND_LINE \
    "console=hvc0 quiet panic=-1 " ARCHITECTURE_KERNEL_WORDS \
    "swiotlb=noforce page_reporting.page_reporting_order=9 " \
    "printk.devkmsg=on rcupdate.rcu_expedited=1 overlay.redirect_max=4096"

/* A kernel that was built for any machine is kept from looking for what this one lacks, and from
 * making up network interfaces. It can speak before it has a driver for the console. */
#define USERS_COMMAND_LINE \
    COMMAND_LINE " earlycon=uart8250,mmio32," EARLY_CONSOLE_AT " pci=off 8250.nr_uarts=0 " \
                 "fb_tunnels=none dummy.numdummies=0 bonding.max_bonds=0 ifb.numifbs=0"

/* QEMU 7.2 can leave rubbish in the flags after cmpxchg16b, which now and then crashes a kernel
 * that hardens its free lists. This keeps the kernel off that instruction, and leaves it to
 * programs. */
#define SOFTWARE_CPU_WORDS " clearcpuid=141"

static void set_command_line(struct machine *machine, const char *words)
{
    _Static_assert(sizeof USERS_COMMAND_LINE SOFTWARE_CPU_WORDS <= sizeof machine->command_line,
                   "it fits");
    bool is_software_x86 = !ARCHITECTURE_HAS_GIC && host_kind() == HOST_EMULATED;
    snprintf(machine->command_line, sizeof machine->command_line, "%s%s", words,
             is_software_x86 ? SOFTWARE_CPU_WORDS : "");
}

struct machine machine_for_policy(const struct policy *policy, bool has_inputs)
{
    struct machine machine = {
        .memory = policy->memory,
        .cpus = policy->cpus,
        .has_baseline_cpu = policy->has_baseline_cpu,
        .device_count = SLOT_SCRATCH + 1,
        .devices =
            {
                [SLOT_CONSOLE] = {.kind = DEVICE_CONSOLE},
                [SLOT_RNG] = {.kind = DEVICE_RNG},
                [SLOT_VSOCK] = {.kind = DEVICE_VSOCK},
                [SLOT_BALLOON] = {.kind = DEVICE_BALLOON},
                [SLOT_IMAGE] = {.kind = DEVICE_BLOCK, .read_only = true, .name = "image"},
                [SLOT_SCRATCH] = {.kind = DEVICE_BLOCK, .name = "scratch"},
            },
    };
    set_command_line(&machine, COMMAND_LINE);
    if (has_inputs || policy->tripwires.canary_count > 0)
        machine.devices[machine.device_count++] =
            (struct device_description){.kind = DEVICE_BLOCK, .read_only = true, .name = "inputs"};
    if (policy->has_share_device)
        machine.devices[machine.device_count++] = (struct device_description){.kind = DEVICE_FS};
    if (network_is_declared(&policy->network))
        machine.devices[machine.device_count++] = (struct device_description){.kind = DEVICE_NET};
    return machine;
}

void machine_suit_kernel(struct machine *machine, const struct kernel *kernel)
{
    if (kernel->is_users && kernel->release)
        set_command_line(machine, USERS_COMMAND_LINE);
    machine->uses_acpi = kernel->uses_acpi;
}

json_t *machine_devices_json(const struct machine *machine)
{
    json_t *devices = json_array();
    for (uint32_t i = 0; i < machine->device_count; i++) {
        const struct device_description *device = &machine->devices[i];
        json_t *entry = json_pack("{ss}", "kind", device_kind_name(device->kind));
        if (device->kind == DEVICE_BLOCK)
            json_object_update_new(
                entry, json_pack("{ss sb}", "name", device->name, "read_only", device->read_only));
        if (device->kind == DEVICE_VSOCK)
            json_object_set_new(entry, "host_ports", json_pack("[i]", VSOCK_CONTROL_PORT));
        json_array_append_new(devices, entry);
    }
    return devices;
}
