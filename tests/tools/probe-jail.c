/* Usage: probe-jail FILTER                  prints each system call that gets past that filter
 *        probe-jail landlock FOLDER         prints what Landlock alone lets a helper do */
#include <fcntl.h>
#include <linux/kvm.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/kvm_prefault.h"
#include "probe.h"

enum { X32_BIT = 0x40000000 };

static void probe_filter(const struct sock_fprog *filter)
{
    for (int call = 0; call < CALLS_MAX; call++)
        if (gets_past(filter, call, 0, 0, 0))
            puts(seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, call) ?: "unnamed");
    const struct {
        const char *name;
        long call, second, third;
    } special[] = {
        {"ioctl:KVM_RUN", SYS_ioctl, KVM_RUN, 0},
        {"madvise:MADV_DONTNEED", SYS_madvise, 0, MADV_DONTNEED},
        {"madvise:MADV_POPULATE_WRITE", SYS_madvise, 0, MADV_POPULATE_WRITE},
        {"ioctl:KVM_PRE_FAULT_MEMORY", SYS_ioctl, (long)KVM_PRE_FAULT_MEMORY, 0},
        {"tgkill:SIGURG", SYS_tgkill, 0, SIGURG},
        {"ioctl:KVM_CREATE_VM", SYS_ioctl, KVM_CREATE_VM, 0},
        {"ioctl:KVM_SET_USER_MEMORY_REGION", SYS_ioctl, KVM_SET_USER_MEMORY_REGION, 0},
        {"mmap:PROT_EXEC", SYS_mmap, 0, PROT_READ | PROT_EXEC},
        {"utimensat:path", SYS_utimensat, 1, 0},
#ifdef __x86_64__
        {"ioctl:get-registers", SYS_ioctl, (long)KVM_GET_REGS, 0},
        {"ioctl:set-registers", SYS_ioctl, KVM_SET_REGS, 0},
        {"ioctl:KVM_SET_CPUID2", SYS_ioctl, KVM_SET_CPUID2, 0},
        {"x32", SYS_close | X32_BIT, 0, 0},
        {"i386", -1, 0, 0},
#else
        {"ioctl:get-registers", SYS_ioctl, KVM_GET_ONE_REG, 0},
        {"ioctl:set-registers", SYS_ioctl, KVM_SET_ONE_REG, 0},
        {"ioctl:KVM_ARM_VCPU_INIT", SYS_ioctl, KVM_ARM_VCPU_INIT, 0},
#endif
    };
    for (size_t i = 0; i < COUNT_OF(special); i++)
        if (gets_past(filter, special[i].call, 0, special[i].second, special[i].third))
            puts(special[i].name);
}

static void probe_landlock(const char *program, const char *folder)
{
    struct error error;
    int writable = open(folder, O_RDONLY | O_CLOEXEC);
    INVARIANT(jail_enter((struct waivers){.namespaces = true},
                         (struct rights){MAY_WRITE, writable, .derived = -1}, &error));
    if (open(program, O_RDONLY) >= 0)
        puts("read");
    if (openat(writable, "../beside", O_WRONLY | O_CREAT, 0600) >= 0)
        puts("write-beside");
    if (openat(writable, "inside", O_WRONLY | O_CREAT, 0600) >= 0)
        puts("write-inside");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        const struct sock_fprog *filter;
    } filters[] = {{"monitor", &monitor_filter},
                   {"savable_monitor", &savable_monitor_filter},
                   {"restoring_monitor", &restoring_monitor_filter},
                   {"vcpu", &vcpu_filter},
                   {"savable_vcpu", &savable_vcpu_filter},
                   {"stream", &stream_filter},
                   {"savable_stream", &savable_stream_filter},
                   {"disk", &disk_filter},
                   {"savable_disk", &savable_disk_filter},
                   {"rng", &rng_filter},
                   {"savable_rng", &savable_rng_filter},
                   {"balloon", &balloon_filter},
                   {"savable_balloon", &savable_balloon_filter},
                   {"land", &land_filter},
                   {"plain", &plain_filter},
                   {"copyout", &copyout_filter},
                   {"patch", &patch_filter}};
    if (argc == 3)
        probe_landlock(argv[0], argv[2]);
    for (size_t i = 0; argc == 2 && i < COUNT_OF(filters); i++)
        if (strcmp(argv[1], filters[i].name) == 0)
            probe_filter(filters[i].filter);
    return argc < 2;
}
