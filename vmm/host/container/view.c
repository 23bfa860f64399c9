#include "host/container/view.h"

#include <errno.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/syscall.h>

#include "lib/base/descriptor.h"
#include "lib/base/linux_calls.h"

/* The guest has made each mount point by now, unless the root is one that it cannot write. */
static void attach(int root, const struct policy_share *share)
{
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV |
                                                (share->is_writable ? 0 : MOUNT_ATTR_RDONLY)};
    AUTO_CLOSE int source = open_resolved(AT_FDCWD, share->from, O_PATH, 0, RESOLVE_NO_SYMLINKS);
    AUTO_CLOSE int tree = tree_open(source, "", OPEN_TREE_CLONE | AT_RECURSIVE | AT_EMPTY_PATH);
    AUTO_CLOSE int point =
        open_resolved(root, share->path, O_PATH, 0, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
    if (tree_set(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof attributes) == 0)
        tree_move(tree, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

bool view_enter(const struct plan *plan, struct error *error)
{
    if (unshare(CLONE_NEWNS) < 0 && errno == EPERM)
        return true;
    AUTO_CLOSE int root = mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0
                              ? tree_open(AT_FDCWD, plan->root, OPEN_TREE_CLONE | AT_RECURSIVE)
                              : -1;
    if (root < 0 || tree_move(root, "", AT_FDCWD, plan->root, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return fail_errno(error, "cannot mount the container's root");
    for (size_t i = 1; i < plan->bind_count; i++)
        attach(root, &plan->binds[i].share);
    return (fchdir(root) == 0 && syscall(SYS_pivot_root, ".", ".") == 0 &&
            umount2(".", MNT_DETACH) == 0 && chdir("/") == 0) ||
           fail_errno(error, "cannot enter the container's root");
}
