/* cordon-monitor runs one VM. It is given open descriptors and a device list, and knows no path
 * and no policy. */
#include <unistd.h>

#include "base/descriptor.h"
#include "jail/jail.h"
#include "monitor/arch.h"
#include "monitor/kvm/vcpu.h"
#include "monitor/report.h"
#include "monitor/thread.h"

static struct machine machine;
static struct vm vm;
static struct bus bus;

static bool start(struct error *error)
{
    struct waivers waivers;
    if (!helper_receive_job(&machine, sizeof machine, &waivers, error) ||
        !jail_enter(waivers, -1, error))
        return false;
    INVARIANT(machine.cpus <= MACHINE_CPUS_MAX && machine.device_count <= MACHINE_DEVICES_MAX);

    struct boot_files files = {MONITOR_FD_KERNEL, MONITOR_FD_INITRAMFS,
                               (uint64_t)lseek(MONITOR_FD_INITRAMFS, 0, SEEK_END)};
    if (!vm_create(&vm, MONITOR_FD_KVM, machine.memory, error) ||
        !vcpus_create(&vm, machine.cpus, &bus, error) || !bus_build(&bus, &machine, &vm, error))
        return false;
    descriptor_close(&vm.kvm);

    if (!jail_seal(&monitor_filter, error) || !arch_load(&vm.memory, &machine, &files, error))
        return false;
    descriptor_close(&files.kernel);
    descriptor_close(&files.initramfs);
    return true;
}

int main(void)
{
    struct error error;
    if (!start(&error))
        report_end(MONITOR_FAILED, 0, error.message);
    threads_release();

    /* The supervisor sends nothing more, so this returns when it has gone. */
    char nothing;
    read_exact(HELPER_FD_CONTROL, &nothing, sizeof nothing);
    _exit(0);
}
