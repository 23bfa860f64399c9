#include "monitor/kvm/vcpu.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/heap.h"
#include "monitor/arch.h"
#include "monitor/report.h"
#include "monitor/thread.h"

struct vcpu {
    int fd;
    struct kvm_run *run;
    struct bus *bus;
};

static void handle_exit(const struct vcpu *vcpu)
{
    struct kvm_run *run = vcpu->run;
    struct error reason;
    switch (run->exit_reason) {
    case KVM_EXIT_MMIO:
        bus_access(vcpu->bus, GUEST_ADDRESS(run->mmio.phys_addr), run->mmio.data, run->mmio.len,
                   run->mmio.is_write);
        return;
    case KVM_EXIT_SHUTDOWN:
    case KVM_EXIT_SYSTEM_EVENT:
        report_end(MONITOR_GUEST_RESET, 0, "the guest's kernel panicked or reset the machine");
    default:
        if (arch_handle_exit(run))
            return;
        error_set(&reason, "KVM cannot go on running the guest (exit reason %u, detail %u)",
                  run->exit_reason, run->internal.suberror);
        report_end(MONITOR_GUEST_STUCK, 0, reason.message);
    }
}

static void run_vcpu(void *argument)
{
    const struct vcpu *vcpu = argument;
    for (;;) {
        if (ioctl(vcpu->fd, KVM_RUN, 0) == 0) {
            handle_exit(vcpu);
        } else if (errno != EINTR && errno != EAGAIN) {
            struct error error;
            error_set_errno(&error, "KVM cannot run the guest");
            report_end(MONITOR_FAILED, 0, error.message);
        }
    }
}

bool vcpus_create(const struct vm *vm, uint32_t count, struct bus *bus, struct error *error)
{
    static struct vcpu vcpus[MACHINE_CPUS_MAX];
    int run_size = ioctl(vm->kvm, KVM_GET_VCPU_MMAP_SIZE, 0);
    for (uint32_t i = 0; i < count; i++) {
        struct vcpu *vcpu = &vcpus[i];
        vcpu->bus = bus;
        vcpu->fd = ioctl(vm->fd, KVM_CREATE_VCPU, (unsigned long)i);
        if (vcpu->fd < 0)
            return fail_errno(error, "KVM refused to create vCPU %u", i);
        vcpu->run = mmap(NULL, (size_t)run_size, PROT_READ | PROT_WRITE, MAP_SHARED, vcpu->fd, 0);
        if (vcpu->run == MAP_FAILED)
            return fail_errno(error, "cannot map vCPU %u", i);
        if (!arch_prepare_vcpu(vm, vcpu->fd, i, count, error) ||
            !thread_start(run_vcpu, vcpu, error))
            return false;
    }
    return true;
}
