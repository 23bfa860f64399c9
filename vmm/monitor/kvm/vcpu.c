#include "monitor/kvm/vcpu.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/heap.h"
#include "monitor/arch.h"
#include "monitor/report.h"
#include "monitor/thread.h"

struct vcpu {
    int fd;
    struct kvm_run *run;
    struct bus *bus;
    pid_t thread;
    _Atomic bool pausing;
    sem_t paused, resumed;
};

static struct vcpu vcpus[MACHINE_CPUS_MAX];
static pid_t process;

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

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) < 0)
        ;
}

static void run_vcpu(void *argument)
{
    struct vcpu *vcpu = argument;
    for (;;) {
        if (ioctl(vcpu->fd, KVM_RUN, 0) == 0) {
            handle_exit(vcpu);
        } else if (errno == EINTR && vcpu->pausing) {
            /* KVM completes the last exit's instruction before it returns this. */
            sem_post(&vcpu->paused);
            await(&vcpu->resumed);
        } else if (errno != EINTR && errno != EAGAIN) {
            struct error error;
            error_set_errno(&error, "KVM cannot run the guest");
            report_end(MONITOR_FAILED, 0, error.message);
        }
    }
}

static void take_kick(int number)
{
}

void vcpus_pause(const struct vm *vm)
{
    for (struct vcpu *vcpu = vcpus; vcpu < vcpus + vm->vcpu_count; vcpu++) {
        vcpu->pausing = true;
        vcpu->run->immediate_exit = 1;
        tgkill(process, vcpu->thread, SIGURG);
    }
    for (struct vcpu *vcpu = vcpus; vcpu < vcpus + vm->vcpu_count; vcpu++)
        await(&vcpu->paused);
}

void vcpus_resume(const struct vm *vm)
{
    for (struct vcpu *vcpu = vcpus; vcpu < vcpus + vm->vcpu_count; vcpu++) {
        vcpu->run->immediate_exit = 0;
        vcpu->pausing = false;
        sem_post(&vcpu->resumed);
    }
}

bool vcpus_create(struct vm *vm, uint32_t count, struct bus *bus, struct error *error)
{
    process = getpid();
    sigaction(SIGURG, &(struct sigaction){.sa_handler = take_kick}, NULL);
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
        vm->vcpus[vm->vcpu_count++] = vcpu->fd;
        sem_init(&vcpu->paused, 0, 0);
        sem_init(&vcpu->resumed, 0, 0);
        vcpu->thread = arch_prepare_vcpu(vm, vcpu->fd, i, count, error)
                           ? thread_start(run_vcpu, vcpu, error)
                           : -1;
        if (vcpu->thread < 0)
            return false;
    }
    return true;
}
