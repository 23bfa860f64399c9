/* What the monitor may call. */
#include <linux/kvm.h>

#include "jail/filters/rules.h"

static const struct rule monitor[] = {
    ALLOW_IF(ioctl, 1, UINT32_MAX, KVM_RUN), /* the machine is fully built before the seal */
    ALLOW(readv),                            /* vsock data, wake-ups, the control socket */
    ALLOW(writev),                           /* vsock data, the console, interrupts, reports */
    ALLOW(preadv),                           /* the kernel's file; disks, without io_uring */
    ALLOW(pwritev),                          /* disks, without io_uring */
    ALLOW(io_uring_enter),  /* disks; each ring is restricted to reading and writing its one file */
    ALLOW(ppoll),           /* a device's thread waits for work */
    ALLOW(futex),           /* a device's lock */
    ALLOW(getrandom),       /* the rng device, and the kernel's seed */
    ALLOW(close),           /* the agent hung up; the kernel is loaded */
    ALLOW(restart_syscall), /* a wait goes on after SIGSTOP and SIGCONT */
    ALLOW(exit_group),
    END,
};

const struct filter monitor_filters[] = {
    {"monitor", monitor, NULL},
    {0},
};
