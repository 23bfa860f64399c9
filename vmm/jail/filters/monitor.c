/* What the monitor may call. */
#include <linux/kvm.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/mman.h>

#include "base/kvm_prefault.h"
#include "jail/filters/rules.h"

#define KVM(request) ALLOW_IF(ioctl, 1, UINT32_MAX, (uint32_t)KVM_##request)

static const struct rule running[] = {
    KVM(RUN),              /* the machine is fully built before the seal */
    ALLOW(readv),          /* vsock data, wake-ups, the control socket */
    ALLOW(writev),         /* vsock data, the console, interrupts, reports */
    ALLOW(preadv),         /* the kernel's file; disks, without io_uring */
    ALLOW(pwritev),        /* disks, without io_uring */
    ALLOW(io_uring_enter), /* disks; each ring is restricted to reading and writing its one file */
    ALLOW(ppoll),          /* a device's thread waits for work */
    ALLOW(futex),          /* a device's lock */
    ALLOW(getrandom),      /* the rng device, and the kernel's seed */
    ALLOW_IF(madvise, 2, UINT32_MAX, MADV_DONTNEED), /* memory that the guest has freed */
    ALLOW(close),                                    /* the agent hung up; the kernel is loaded */
    ALLOW(restart_syscall),                          /* a wait goes on after SIGSTOP and SIGCONT */
    ALLOW(clock_gettime), /* rate limits and alarms, where the vDSO cannot tell the time */
    ALLOW(exit_group),
    END,
};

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

/* Reading the machine's state; and bringing a vCPU out of the guest, by a signal that any other
 * process would ignore. */
#define SAVING GETTING_STATE, ALLOW_IF(tgkill, 2, UINT32_MAX, SIGURG), ALLOW(rt_sigreturn)

static const struct rule saving[] = {SAVING, END};

/* Filters only ever narrow, so this one allows all that the next may. The guest never runs under
 * it. */
static const struct rule restoring[] = {
    SAVING,
    SETTING_STATE,
    KVM(PRE_FAULT_MEMORY),
    ALLOW_IF(madvise, 2, UINT32_MAX, MADV_POPULATE_WRITE), /* a template's first pages */
    ALLOW(lseek),                                          /* where the saved memory has data */
    ALLOW_IF(mmap, 2, PROT_EXEC, 0),                       /* that memory */
    ALLOW_IF(seccomp, 0, UINT32_MAX, SECCOMP_SET_MODE_FILTER),
    END,
};

const struct filter monitor_filters[] = {
    {"monitor", running, NULL},
    {"savable_monitor", saving, running},
    {"restoring_monitor", restoring, running},
    {0},
};
