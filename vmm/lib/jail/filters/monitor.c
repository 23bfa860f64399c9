/* What the monitor may call. */
#include <linux/kvm.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/mman.h>

#include "lib/base/kvm_prefault.h"
#include "lib/jail/filters/rules.h"

#define KVM(request) ALLOW_IF(ioctl, 1, UINT32_MAX, (uint32_t)KVM_##request)

/* Each thread has a filter of its own, with these and with what its job needs. */
#define ANY_THREAD \
    ALLOW(writev),              /* interrupts, reports, the console; a stream's data */ \
        ALLOW(futex),           /* a device's lock */ \
        ALLOW(restart_syscall), /* a wait goes on after SIGSTOP and SIGCONT */ \
        ALLOW(clock_gettime),   /* rate limits and alarms, where the vDSO cannot tell the time */ \
        ALLOW(exit_group)
/* Any thread may have to bring the vCPUs out of the guest, by a signal that any other process
 * would ignore. */
#define HOLDING ALLOW_IF(tgkill, 2, UINT32_MAX, SIGURG), ALLOW(rt_sigreturn)
#define AWAITING_WORK ALLOW(ppoll), ALLOW(readv)
/* Each ring is restricted to reading and writing its one file. */
#define AWAITING_DISKS ALLOW(io_uring_enter)

static const struct rule plain[] = {ANY_THREAD, END}, savable[] = {ANY_THREAD, HOLDING, END};

/* A driver resets a device from its vCPU: a disk then finishes its requests, and vsock hangs up. */
static const struct rule vcpu[] = {KVM(RUN), ALLOW(ppoll), AWAITING_DISKS, ALLOW(close), END};
static const struct rule stream[] = {AWAITING_WORK, ALLOW(close), END};
static const struct rule disk[] = {AWAITING_WORK, AWAITING_DISKS, ALLOW(preadv), ALLOW(pwritev),
                                   END};
static const struct rule rng[] = {AWAITING_WORK, ALLOW(getrandom), END};
static const struct rule balloon[] = {AWAITING_WORK,
                                      ALLOW_IF(madvise, 2, UINT32_MAX, MADV_DONTNEED), END};

/* The first thread loads the kernel and its seed, and then reads orders. */
#define LOADING ALLOW(preadv), ALLOW(getrandom), ALLOW(close), ALLOW(readv)
static const struct rule loading[] = {LOADING, END};

/* This is compiled for the machine that builds. arm64's requests have the same numbers there. */
#ifdef FOR_ARM64
#define GETTING_STATE KVM(GET_MP_STATE), KVM(GET_ONE_REG), KVM(GET_DEVICE_ATTR)
#define SETTING_STATE KVM(SET_MP_STATE), KVM(SET_ONE_REG), KVM(SET_DEVICE_ATTR)
#else
#define GETTING_STATE \
    KVM(GET_MP_STATE), KVM(GET_REGS), KVM(GET_SREGS), KVM(GET_XSAVE), KVM(GET_XCRS), \
        KVM(GET_DEBUGREGS), KVM(GET_LAPIC), KVM(GET_VCPU_EVENTS), KVM(GET_MSRS), KVM(GET_TSC_KHZ), \
        KVM(GET_IRQCHIP), KVM(GET_CLOCK)
#define SETTING_STATE \
    KVM(SET_MP_STATE), KVM(SET_REGS), KVM(SET_SREGS), KVM(SET_XSAVE), KVM(SET_XCRS), \
        KVM(SET_DEBUGREGS), KVM(SET_LAPIC), KVM(SET_VCPU_EVENTS), KVM(SET_MSRS), KVM(SET_TSC_KHZ), \
        KVM(SET_IRQCHIP), KVM(SET_CLOCK)
#endif

/* A checkpoint has only the pages that were written since the last. */
#define LOGGING_WRITES KVM(SET_USER_MEMORY_REGION), KVM(GET_DIRTY_LOG)
#define SAVING LOADING, AWAITING_DISKS, GETTING_STATE, LOGGING_WRITES
static const struct rule saving[] = {SAVING, END};

/* Filters only ever narrow, so this one allows all that the next may. The guest never runs under
 * it. */
static const struct rule restoring[] = {
    SAVING,
    SETTING_STATE,
    KVM(PRE_FAULT_MEMORY),
    ALLOW_IF(madvise, 2, UINT32_MAX, MADV_POPULATE_WRITE), /* a template's first pages */

    ALLOW_IF(mmap, 2, PROT_EXEC, 0), /* the saved memory */
    ALLOW_IF(seccomp, 0, UINT32_MAX, SECCOMP_SET_MODE_FILTER),
    END,
};

const struct filter monitor_filters[] = {
    {"monitor", loading, plain},
    {"savable_monitor", saving, savable},
    {"vcpu", vcpu, plain},
    {"savable_vcpu", vcpu, savable},
    {"stream", stream, plain},
    {"savable_stream", stream, savable},
    {"disk", disk, plain},
    {"savable_disk", disk, savable},
    {"rng", rng, plain},
    {"savable_rng", rng, savable},
    {"balloon", balloon, plain},
    {"savable_balloon", balloon, savable},
    {"restoring_monitor", restoring, savable},
    {0},
};
