#include "init/likeness.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/linux_calls.h"
#include "lib/base/path.h"
#include "lib/protocol/staging.h"
#include "lib/protocol/wire.h"

static const char *const settings[][2] = {
    /* In a container too, asking for more memory than its limit succeeds, and using it gets the
     * task killed, which is how the host learns that it ran out. */
    {"vm/overcommit_memory", "1"},
    {"vm/compaction_proactiveness", "0"}, /* it would wake an idle guest twice a second */
    {"net/ipv4/ping_group_range", "0 2147483647"},
    {"net/ipv4/ip_unprivileged_port_start", "0"},
    /* Linux sizes these by the machine. What they would use counts as the task's memory anyway. */
    {"fs/file-max", "9223372036854775807"},
    {"fs/epoll/max_user_watches", "4194304"},
    {"fs/inotify/max_user_instances", "1024"},
    {"fs/inotify/max_user_watches", "1048576"},
    {"kernel/threads-max", "262144"},
    /* Distributions set these. */
    {"kernel/pid_max", "4194304"},
    {"vm/max_map_count", "1048576"},
    {"vm/mmap_min_addr", "65536"},
    {"fs/protected_hardlinks", "1"},
    {"fs/protected_symlinks", "1"},
};

static const struct {
    __rlimit_resource_t kind;
    struct rlimit limit;
} limits[] = {
    {RLIMIT_NOFILE, {1 << 16, 1 << 20}},
    {RLIMIT_NPROC, {RLIM_INFINITY, RLIM_INFINITY}},
    {RLIMIT_SIGPENDING, {1 << 16, 1 << 16}},
};

static const char *const everyones_devices[] = {"/dev/fuse", "/dev/net/tun"};

/* A user's own kernel may lack a setting or a device. */
bool likeness_apply_settings(struct error *error)
{
    AUTO_CLOSE int folder = open("/proc/sys", O_PATH | O_CLOEXEC);
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (!write_setting(folder, settings[i][0], settings[i][1]) && errno != ENOENT)
            return fail_errno(error, "cannot set %s", settings[i][0]);
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (setrlimit(limits[i].kind, &limits[i].limit) < 0)
            return fail_errno(error, "cannot raise a resource limit");
    for (size_t i = 0; i < COUNT_OF(everyones_devices); i++)
        chmod(everyones_devices[i], 0666);
    return true;
}

static bool has_engine(void)
{
    static const char *const programs[] = {"/usr/bin/dockerd", "/usr/sbin/dockerd",
                                           "/usr/local/bin/dockerd", "/usr/bin/podman",
                                           "/usr/bin/buildah"};
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        if (access(programs[i], F_OK) == 0)
            return true;
    return false;
}

/* Only what is mounted somewhere can be bound, so the whole disk is there for a moment. */
static bool put_on_disk(const char *store)
{
    AUTO_STRINGS struct string_list names = {0};
    if (!make_folders(store, 0755) || !list_path(AT_FDCWD, store, &names) || names.count > 0)
        return true;
    AUTO_FREE char *own = path_join(store, staging_invent_name().text);
    if (mount(GUEST_WRITABLE_DISK, store, "ext4", MS_NOATIME, NULL) < 0 || mkdir(own, 0711) < 0)
        return false;
    AUTO_CLOSE int tree = tree_open(AT_FDCWD, own, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    return tree >= 0 && umount2(store, MNT_DETACH) == 0 &&
           tree_move(tree, "", AT_FDCWD, store, MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_SYMLINKS) ==
               0;
}

bool likeness_make_room_for_engines(struct error *error)
{
    static const char *const stores[] = {"/var/lib/docker", "/var/lib/containerd",
                                         "/var/lib/containers/storage"};
    size_t count = has_engine() ? COUNT_OF(stores) : 0;
    for (size_t i = 0; i < count; i++)
        if (!put_on_disk(stores[i]))
            return fail_errno(error, "cannot put %s on the writable disk", stores[i]);
    return true;
}
