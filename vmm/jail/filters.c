/* Every system call that a sealed helper may make. Any other kills it.
 *
 * This is a build tool: it compiles the tables with libseccomp and prints them as C, so that no
 * helper links that library. */
#include <linux/filter.h>
#include <linux/kvm.h>
#include <seccomp.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"

struct rule {
    int call;
    unsigned condition_count;
    struct scmp_arg_cmp condition;
};

#define ALLOW(name) \
    { \
        .call = SCMP_SYS(name) \
    }
#define ALLOW_IF(name, argument, mask, value) \
    { \
        SCMP_SYS(name), 1, \
        { \
            argument, SCMP_CMP_MASKED_EQ, mask, value \
        } \
    }
#define END \
    { \
        .call = __NR_SCMP_ERROR \
    }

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

/* What each copy-out helper needs: its streams, and a heap. */
static const struct rule helper[] = {
    ALLOW(read),
    ALLOW(readv),
    ALLOW(writev),
    ALLOW(close),
    ALLOW(brk),
    ALLOW_IF(mmap, 2, PROT_EXEC, 0),
    ALLOW(mremap),
    ALLOW(munmap),
    ALLOW(getrandom), /* malloc's first call draws a key */
    ALLOW(restart_syscall),
    ALLOW(exit_group),
    END,
};

static const struct rule copyout[] = {
    ALLOW(openat2), /* always beneath the target, and Landlock holds it to that */
    ALLOW(mkdirat),
    ALLOW(symlinkat),
    ALLOW(unlinkat),                       /* a file that did not arrive whole */
    ALLOW_IF(utimensat, 1, UINT64_MAX, 0), /* only on an open file: Landlock does not cover times */
    END,
};

static const struct rule patch[] = {
    ALLOW(preadv), /* the input's own files */
    ALLOW(futex),  /* libgit2's one-time set-up */
    END,
};

static bool add_rules(scmp_filter_ctx filter, const struct rule *rule)
{
    for (; rule && rule->call != __NR_SCMP_ERROR; rule++)
        if (seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, rule->call, rule->condition_count,
                                   &rule->condition) < 0)
            return false;
    return true;
}

static bool print_filter(const char *name, const struct rule *rules, const struct rule *shared)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);
    int compiled = memfd_create(name, MFD_CLOEXEC);
    if (!filter || seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) < 0 ||
        !add_rules(filter, rules) || !add_rules(filter, shared) ||
        seccomp_export_bpf(filter, compiled) < 0 || lseek(compiled, 0, SEEK_SET) < 0)
        return false;
    seccomp_release(filter);

    size_t count = 0;
    printf("static struct sock_filter %s_code[] = {\n", name);
    for (struct sock_filter step; read(compiled, &step, sizeof step) == sizeof step; count++)
        printf("    {%#x, %u, %u, %#x},\n", step.code, step.jt, step.jf, step.k);
    printf("};\nconst struct sock_fprog %s_filter = {%zu, %s_code};\n", name, count, name);
    close(compiled);
    return count > 0;
}

int main(void)
{
    puts("/* Generated from vmm/jail/filters.c. */\n#include \"jail/jail.h\"");
    bool printed = print_filter("monitor", monitor, NULL) &&
                   print_filter("copyout", copyout, helper) && print_filter("patch", patch, helper);
    return printed && fflush(stdout) == 0 ? 0 : 1;
}
