/* cordon-monitor runs one VM. It is given open descriptors and a device list, and knows no path
 * and no policy. */
#include <unistd.h>

#include "jailed/monitor/arch.h"
#include "jailed/monitor/freeze.h"
#include "jailed/monitor/kvm/creation.h"
#include "jailed/monitor/kvm/prefault.h"
#include "jailed/monitor/kvm/vcpu.h"
#include "jailed/monitor/report.h"
#include "jailed/monitor/thread.h"
#include "jailed/monitor/written.h"
#include "lib/base/descriptor.h"
#include "lib/jail/jail.h"

static struct monitor_job job;
static struct vm vm;
static struct bus bus;

static bool build(struct error *error)
{
    const struct machine *machine = &job.machine;
    INVARIANT(machine->cpus <= MACHINE_CPUS_MAX && machine->device_count <= MACHINE_DEVICES_MAX);
    if (job.restoring || job.savable)
        freeze_prepare();
    threads_prepare(job.savable);
    vm.has_baseline_cpu = machine->has_baseline_cpu;
    bool built = vm_create(&vm, MONITOR_FD_KVM, machine->memory, error) &&
                 vcpus_create(&vm, machine->cpus, bus_access, &bus, error) &&
                 bus_build(&bus, machine, &vm, error) && bus_arm(&bus, &job, error);
    descriptor_close(&vm.kvm);
    if (built && job.savable)
        written_prepare(&vm);
    return built;
}

static bool seal(struct error *error)
{
    return jail_seal(job.savable ? &savable_monitor_filter : &monitor_filter, error);
}

static bool boot(struct error *error)
{
    AUTO_CLOSE int kernel = MONITOR_FD_KERNEL;
    AUTO_CLOSE int initramfs = MONITOR_FD_INITRAMFS;
    struct boot_files files = {kernel, initramfs, (uint64_t)lseek(initramfs, 0, SEEK_END)};
    return seal(error) && arch_load(&vm.memory, &job.machine, &files, error);
}

/* The saved state is read under a filter too. What only restoring needs is given up afterwards. */
static bool restore(struct error *error)
{
    AUTO_CLOSE int frozen = MONITOR_FD_FROZEN;
    static struct mosaic saved;
    if (!mosaic_open(&saved, frozen))
        return fail_errno(error, "cannot open the saved machine");
    if ((job.logs_writes && !written_forget(&vm, error)) ||
        !jail_seal(&restoring_monitor_filter, error) || !freeze_restore(&vm, &bus, &saved, error))
        return false;
    while (saved.file_count > 0)
        close(saved.files[--saved.file_count]);
    prefault(&vm, frozen, job.machine.memory + FROZEN_STATE_SIZE, job.page_runs);
    return seal(error);
}

static bool obey(enum monitor_order order, struct error *error)
{
    switch (order) {
    case MONITOR_SAVE:
    case MONITOR_SAVE_AS_IS:
    case MONITOR_SAVE_AND_LOG:
    case MONITOR_SAVE_WRITTEN:
        return freeze_save(&vm, &bus, MONITOR_FD_SAVE, order, error);
    case MONITOR_THAW:
        freeze_thaw(&bus);
        break;
    case MONITOR_HOLD:
        vcpus_hold();
        break;
    case MONITOR_GO_ON:
        bus_go_on(&bus);
        break;
    }
    return true;
}

int main(void)
{
    struct waivers waivers;
    struct error error;
    if (!helper_receive_job(&job, sizeof job, &waivers, &error) ||
        !jail_enter(waivers, NO_RIGHTS, &error) || !build(&error) ||
        !(job.restoring ? restore : boot)(&error))
        report_end(MONITOR_FAILED, 0, error.message);
    threads_release();

    /* This ends when the supervisor has gone. */
    for (uint8_t order; read_exact(HELPER_FD_CONTROL, &order, sizeof order);)
        if (!obey(order, &error))
            report_end(MONITOR_FAILED, 0, error.message);
    _exit(0);
}
