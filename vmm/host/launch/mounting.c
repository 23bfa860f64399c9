#include "host/launch/mounting.h"

#include <errno.h>
#include <linux/openat2.h>
#include <sched.h>
#include <stdio.h>
#include <sys/wait.h>

#include "lib/base/descriptor.h"
#include "lib/base/error.h"
#include "lib/base/heap.h"
#include "lib/base/linux_calls.h"
#include "lib/base/path.h"
#include "lib/jail/helper.h"
#include "lib/protocol/share.h"

struct mounting {
    int server; /* a pidfd */
    const char *key;
    int above;
    const char *name;
    bool is_writable;
};

/* Root's helper is in the user namespace that root is in already. */
static bool take_rights(const struct mounting *mounting)
{
    return setns(mounting->server, CLONE_NEWUSER) == 0 || errno == EINVAL;
}

static bool enter(const struct mounting *mounting)
{
    return setns(mounting->server, CLONE_NEWNS) == 0 && chdir(SHARES_FOLDER) == 0;
}

/* Only a mount of one's own namespace can be copied, and the working folder comes along into it. */
static bool attach(const struct mounting *mounting)
{
    struct stat status;
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV |
                                                MOUNT_ATTR_NOEXEC | MOUNT_ATTR_NOSYMFOLLOW |
                                                (mounting->is_writable ? 0 : MOUNT_ATTR_RDONLY),
                                    .propagation = MS_PRIVATE};
    if (fchdir(mounting->above) < 0 || !take_rights(mounting) || unshare(CLONE_NEWNS) < 0)
        return false;
    int tree =
        tree_open(AT_FDCWD, mounting->name, OPEN_TREE_CLONE | AT_RECURSIVE | AT_SYMLINK_NOFOLLOW);
    if (tree < 0 || fstat(tree, &status) < 0)
        return false;
    errno = ELOOP;
    return (S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)) &&
           tree_set(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof attributes) == 0 &&
           enter(mounting) &&
           (S_ISDIR(status.st_mode) ? mkdir(mounting->key, 0700)
                                    : mknod(mounting->key, S_IFREG, 0)) == 0 &&
           tree_move(tree, "", AT_FDCWD, mounting->key, MOVE_MOUNT_F_EMPTY_PATH) == 0;
}

static bool detach(const struct mounting *mounting)
{
    return take_rights(mounting) && enter(mounting) &&
           umount2(mounting->key, MNT_DETACH | UMOUNT_NOFOLLOW) == 0 && remove(mounting->key) == 0;
}

static bool in_child(bool (*act)(const struct mounting *), const struct mounting *mounting)
{
    int status;
    pid_t child = mounting->server < 0 ? -1 : fork();
    if (child == 0)
        _exit(act(mounting) ? 0 : errno);
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return false;
    errno = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
    return status == 0;
}

bool mounting_attach(const struct helper *server, const char *key, const char *from,
                     bool is_writable, struct error *error)
{
    AUTO_FREE char *parent = path_parent(from);
    AUTO_CLOSE int process = process_open(server->pid);
    AUTO_CLOSE int above = open_resolved(AT_FDCWD, parent, O_PATH, 0, RESOLVE_NO_SYMLINKS);
    return (above >= 0 && in_child(attach, &(struct mounting){process, key, above, path_name(from),
                                                              is_writable})) ||
           fail_errno(error, "cannot share %s", from);
}

void mounting_detach(const struct helper *server, const char *key)
{
    AUTO_CLOSE int process = process_open(server->pid);
    in_child(detach, &(struct mounting){.server = process, .key = key});
}
