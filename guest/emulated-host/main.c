/* PID 1 of the emulated host. It makes the machine's own root, shared over virtiofs, the root here
 * too, with the system's folders thrown away, and then runs commands as a sandbox's agent does. */
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "emulated-host/forgetting.h"
#include "init/agent.h"
#include "init/cgroup.h"
#include "init/serial_port.h"
#include "init/system.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/places.h"

#define ROOT "/machine"
#define OWN_DISK ROOT EMULATED_HOST_FOLDER

static const char *const thrown_away[] = {"/etc", "/var"};

/* The kernel passes the words of its command line that it does not know as our environment. */
static long setting(const char *name)
{
    return strtol(getenv(name) ?: "0", NULL, 10);
}

static bool load_modules(struct error *error)
{
    AUTO_CLOSE int folder = open("/modules", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct string_list names = {0};
    if (folder < 0 || !list_folder(folder, &names))
        return fail_errno(error, "cannot list the modules");
    for (size_t i = 0; i < names.count; i++) {
        AUTO_CLOSE int module = openat(folder, names.items[i], O_RDONLY | O_CLOEXEC);
        if (syscall(SYS_finit_module, module, "", 0) < 0 && errno != EEXIST && errno != ENODEV)
            return fail_errno(error, "cannot load %s", names.items[i]);
    }
    return chmod("/dev/kvm", 0666) == 0 || fail_errno(error, "there is no /dev/kvm");
}

static bool act_as_every_owner(bool whether)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    if (syscall(SYS_capget, &header, sets) < 0)
        return false;
    sets[0].effective = sets[0].permitted & ~(whether ? 0 : CAP_TO_MASK(CAP_FOWNER));
    return syscall(SYS_capset, &header, sets) == 0;
}

/* An overlay opens its lower files with O_NOATIME if whoever mounted it may, and an ordinary user's
 * virtiofsd is refused that for root's files. To it, those are nobody's. */
static bool mount_overlay(const char *target, const char *options, struct error *error)
{
    struct stat lower;
    if (stat(target, &lower) < 0 || !act_as_every_owner(lower.st_uid == 0))
        return fail_errno(error, "cannot cover %s", target);
    bool mounted = system_mount("overlay", target, "overlay", 0, options, error);
    return act_as_every_owner(true) && mounted;
}

static bool cover(const char *folder, struct error *error)
{
    AUTO_FREE char *target = heap_format(ROOT "%s", folder);
    AUTO_FREE char *upper = heap_format(OWN_DISK "/layers%s", folder);
    AUTO_FREE char *work = heap_format("%s.work", upper);
    AUTO_FREE char *options =
        heap_format("lowerdir=%s,upperdir=%s,workdir=%s", target, upper, work);
    if (!make_folders(upper, 0755) || !make_folders(work, 0755))
        return fail_errno(error, "cannot make %s", upper);
    return mount_overlay(target, options, error);
}

static bool mount_root(struct error *error)
{
    if (!system_mount("machine", ROOT, "virtiofs", MS_NOATIME, NULL, error) ||
        !system_mount("run", ROOT "/run", "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755", error) ||
        !system_mount("/dev/vda", OWN_DISK, "ext4", MS_NOATIME,
                      "discard,noinit_itable,no_prefetch_block_bitmaps", error))
        return false;
    if (chmod(OWN_DISK, 01777) < 0)
        return fail_errno(error, "cannot open the disk to every user");
    for (size_t i = 0; i < COUNT_OF(thrown_away); i++)
        if (!cover(thrown_away[i], error))
            return false;
    return system_switch_root(ROOT, error);
}

/* A machine of another architecture lends its files, but its programs are of no use. */
static bool replace_usr(struct error *error)
{
    const char *usr = getenv("cordon_usr");
    return !usr || !*usr ||
           (system_mount(usr, "/usr", NULL, MS_BIND, NULL, error) &&
            system_mount(usr, "/usr", NULL, MS_BIND | MS_REMOUNT | MS_RDONLY, NULL, error));
}

/* These are the fixed addresses of QEMU's user networking, in 10.0.2.0/24. */
static bool raise_uplink(struct error *error)
{
    enum { SUBNET = 0x0a000200, OWN = 15, ROUTER = 2, RESOLVER = 3 };
    return system_raise_ethernet(SUBNET + OWN, 0xffffff00, SUBNET + ROUTER, SUBNET + RESOLVER,
                                 error);
}

static int open_agent_port(struct error *error)
{
    int port = serial_port_open();
    if (port < 0)
        error_set(error, "the agent's port never appeared");
    return port;
}

/* The emulated clock drifts. It is stepped only when that is worth a jump. */
static bool set_clock(const struct setup_request *request, struct error *error)
{
    struct timespec now = timespec_of(request->wall_clock);
    return llabs(request->wall_clock - clock_read(CLOCK_REALTIME)) < 200 * MILLISECOND ||
           clock_settime(CLOCK_REALTIME, &now) == 0 || fail_errno(error, "cannot set the clock");
}

/* A command must see the machine's files as they are now. What virtiofs remembers runs out by
 * itself, and remounting makes an overlay forget the names that it did not find. */
static void forget_files(void)
{
    enum { TICK_MS = 10 };
    usleep((useconds_t)(setting("cordon_cache_ms") + TICK_MS) * 1000);
    for (size_t i = 0; i < COUNT_OF(thrown_away); i++)
        mount(NULL, thrown_away[i], NULL, MS_REMOUNT, NULL);
}

static bool start_system(struct error *error)
{
    static const char name[] = "cordon-emulated";
    if (sethostname(name, strlen(name)) < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, 1 << 20}) < 0)
        return fail_errno(error, "cannot apply the system's settings");
    return system_mount_kernel_folders(error) && load_modules(error) && mount_root(error) &&
           replace_usr(error) && system_raise_loopback(error) &&
           (!setting("cordon_uplink") || raise_uplink(error));
}

int main(void)
{
    struct error error = {"the keeper has gone"};
    if (getpid() != 1)
        return 1;
    bool started = start_system(&error);
    if (started)
        start_forgetting_files(setting("cordon_files"));
    int port = started ? open_agent_port(&error) : -1;
    int jobs = port < 0 ? -1 : cgroup_make_for_jobs(false);
    /* So that a sandbox's cgroup, which goes beside its job's, can have all its caps. */
    if (jobs >= 0 && write_setting(jobs, "cgroup.subtree_control", "+cpu +pids"))
        agent_serve(port, jobs,
                    &(struct agent_hooks){.setup = set_clock, .before_exec = forget_files});
    else if (port >= 0)
        error_set_errno(&error, "cannot make a cgroup");
    system_give_up(&error);
}
