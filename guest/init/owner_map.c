#include "init/owner_map.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/linux_calls.h"
#include "lib/base/tool.h"

/* The kernel takes a map only in the form of a user namespace, which needs a process to begin. */
static int open_map(uid_t uid, gid_t gid)
{
    pid_t holder = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0);
    while (holder == 0)
        pause();
    if (holder < 0)
        return -1;
    AUTO_FREE char *path = heap_format("/proc/%d", holder);
    AUTO_FREE char *uid_map = heap_format("0 %u 1", uid);
    AUTO_FREE char *gid_map = heap_format("0 %u 1", gid);
    AUTO_CLOSE int process = open(path, O_PATH | O_CLOEXEC);
    bool mapped =
        write_setting(process, "uid_map", uid_map) && write_setting(process, "gid_map", gid_map);
    int map = mapped ? openat(process, "ns/user", O_RDONLY | O_CLOEXEC) : -1;
    child_end(&holder);
    return map;
}

bool owner_map_apply(const char *folder, uid_t uid, gid_t gid, struct error *error)
{
    AUTO_CLOSE int map = open_map(uid, gid);
    AUTO_CLOSE int view =
        map < 0 ? -1 : tree_open(AT_FDCWD, folder, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (unsigned)map};
    if (view < 0 || tree_set(view, "", AT_EMPTY_PATH, &attributes, sizeof attributes) < 0 ||
        tree_move(view, "", AT_FDCWD, folder, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return fail_errno(error, "cannot map it to user %u", uid);
    return true;
}
