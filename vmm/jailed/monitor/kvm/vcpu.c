#include "jailed/monitor/kvm/vcpu.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "jailed/monitor/arch.h"
#include "jailed/monitor/report.h"
#include "jailed/monitor/thread.h"

struct vcpu {
    int fd;
    struct kvm_run *run;
    bus_handler *access;
    struct bus *bus;
    pid_t thread;
};

static struct vcpu vcpus[MACHINE_CPUS_MAX];
static uint32_t vcpu_count;
static pid_t process;

static pthread_mutex_t hold_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t all_parked = PTHREAD_COND_INITIALIZER, released = PTHREAD_COND_INITIALIZER;
static uint32_t holds, parked;

static void handle_exit(const struct vcpu *vcpu)
{
    struct kvm_run *run = vcpu->run;
    struct error reason;
    switch (run->exit_reason) {
    case KVM_EXIT_MMIO:
        vcpu->access(vcpu->bus, GUEST_ADDRESS(run->mmio.phys_addr), run->mmio.data, run->mmio.len,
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

static void park_while_held(void)
{
    pthread_mutex_lock(&hold_lock);
    if (++parked == vcpu_count)
        pthread_cond_broadcast(&all_parked);
    while (holds > 0)
        pthread_cond_wait(&released, &hold_lock);
    parked--;
    pthread_mutex_unlock(&hold_lock);
}

/* KVM asks to be called again once, when a vCPU is started. It goes on asking if the host has no
 * thread to give it. */
static void run_vcpu(void *argument)
{
    enum { TRIES_MAX = 500 };
    static const struct timespec between_tries = {.tv_nsec = 10000000};
    struct vcpu *vcpu = argument;
    for (unsigned tries = 0;;) {
        if (ioctl(vcpu->fd, KVM_RUN, 0) == 0) {
            tries = 0;
            handle_exit(vcpu);
        } else if (errno == EINTR) {
            /* KVM completes the last exit's instruction before it returns this. */
            park_while_held();
        } else if (errno == EAGAIN && tries < TRIES_MAX) {
            if (tries++ > 0)
                ppoll(NULL, 0, &between_tries, NULL);
        } else {
            struct error error;
            error_set_errno(&error, "KVM cannot run the guest");
            report_end(MONITOR_FAILED, 0, error.message);
        }
    }
}

static void take_kick(int number)
{
}

void vcpus_hold(void)
{
    pthread_mutex_lock(&hold_lock);
    holds++;
    for (struct vcpu *vcpu = vcpus; vcpu < vcpus + vcpu_count; vcpu++) {
        vcpu->run->immediate_exit = 1;
        tgkill(process, vcpu->thread, SIGURG);
    }
    pthread_mutex_unlock(&hold_lock);
}

void vcpus_await_stop(void)
{
    pthread_mutex_lock(&hold_lock);
    while (parked < vcpu_count)
        pthread_cond_wait(&all_parked, &hold_lock);
    pthread_mutex_unlock(&hold_lock);
}

void vcpus_release(void)
{
    pthread_mutex_lock(&hold_lock);
    INVARIANT(holds > 0);
    if (--holds == 0) {
        for (struct vcpu *vcpu = vcpus; vcpu < vcpus + vcpu_count; vcpu++)
            vcpu->run->immediate_exit = 0;
        pthread_cond_broadcast(&released);
    }
    pthread_mutex_unlock(&hold_lock);
}

bool vcpus_create(struct vm *vm, uint32_t count, bus_handler *access, struct bus *bus,
                  struct error *error)
{
    process = getpid();
    vcpu_count = count;
    sigaction(SIGURG, &(struct sigaction){.sa_handler = take_kick}, NULL);
    int run_size = ioctl(vm->kvm, KVM_GET_VCPU_MMAP_SIZE, 0);
    for (uint32_t i = 0; i < count; i++) {
        struct vcpu *vcpu = &vcpus[i];
        vcpu->access = access;
        vcpu->bus = bus;
        vcpu->fd = ioctl(vm->fd, KVM_CREATE_VCPU, (unsigned long)i);
        if (vcpu->fd < 0)
            return fail_errno(error, "KVM refused to create vCPU %u", i);
        vcpu->run = mmap(NULL, (size_t)run_size, PROT_READ | PROT_WRITE, MAP_SHARED, vcpu->fd, 0);
        if (vcpu->run == MAP_FAILED)
            return fail_errno(error, "cannot map vCPU %u", i);
        vm->vcpus[vm->vcpu_count++] = vcpu->fd;

        vcpu->thread = arch_prepare_vcpu(vm, vcpu->fd, i, count, error)
                           ? thread_start(THREAD_VCPU, run_vcpu, vcpu, error)
                           : -1;
        if (vcpu->thread < 0)
            return false;
    }
    return true;
}
