#include "lib/jail/jail.h"

#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/descriptor.h"

/* Any folder would do as the mount point; every host that runs Cordon has /proc. */
static bool empty_root(const char *gets_mounts)
{
    unsigned long flags = (gets_mounts ? 0 : MS_RDONLY) | MS_NOSUID | MS_NODEV | MS_NOEXEC;
    return mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount("empty", "/proc", "tmpfs", flags, "mode=0555,size=4k,nr_inodes=1024") == 0 &&
           chdir("/proc") == 0 && syscall(SYS_pivot_root, ".", ".") == 0 &&
           umount2(".", MNT_DETACH) == 0 && chdir("/") == 0 &&
           (!gets_mounts || mkdir(gets_mounts, 0700) == 0);
}

static bool drop_capabilities(uint32_t kept)
{
    /* This is refused only to a process without CAP_SETPCAP, which no_new_privs keeps from ever
     * using its bounding set. */
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0; capability++)
        ;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0};
    if (kept && syscall(SYS_capget, &header, held) < 0)
        return false;
    kept &= held->permitted;
    struct __user_cap_data_struct left[_LINUX_CAPABILITY_U32S_3] = {{kept, kept, 0}};
    return syscall(SYS_capset, &header, left) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

static bool give_up_privileges(struct waivers waivers, struct rights rights, struct error *error)
{
    if (!waivers.namespaces) {
        /* Outside namespaces of its own, this would replace the host's root. */
        INVARIANT(getpid() == 1);
        if (!empty_root(rights.gets_mounts))
            return jail_lacks_namespaces("use", error);
    }
    /* Landlock does not cover modes, owners or times, so no path may lead out of this folder. */
    if (rights.access == MAY_REARRANGE && (fchdir(rights.folder) < 0 || chroot(".") < 0) &&
        !waivers.namespaces)
        return fail_errno(error, "cannot enter the folder");
    if (!drop_capabilities(rights.is_root ? CAPABILITIES_OVER_FILES : 0))
        return fail_errno(error, "cannot drop capabilities");
    /* A core file would hold the guest's memory. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) < 0)
        return fail_errno(error, "cannot turn off core files");
    return true;
}

static bool testify(struct error *error)
{
    if (!getenv(HELPER_TESTIFIES))
        return true;
    struct landlock_testimony testimony = landlock_try();
    return (write_all(STDOUT_FILENO, &testimony, sizeof testimony) &&
            dup2(STDIN_FILENO, STDOUT_FILENO) >= 0) ||
           fail_errno(error, "cannot tell what Landlock refuses");
}

bool jail_enter(struct waivers waivers, struct rights rights, struct error *error)
{
    return give_up_privileges(waivers, rights, error) &&
           (waivers.landlock || landlock_restrict(rights, error)) && testify(error);
}

bool jail_seal(const struct sock_fprog *filter, struct error *error)
{
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, filter) == 0)
        return true;
    error_set_errno(error, "cannot install the jail's system call filter");
    return fail_remedy(error, "Cordon needs a host kernel with CONFIG_SECCOMP_FILTER");
}
