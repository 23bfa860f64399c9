#include "init/shares.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "init/account.h"
#include "init/system.h"
#include "lib/base/descriptor.h"
#include "lib/base/error.h"
#include "lib/base/heap.h"
#include "lib/base/linux_calls.h"
#include "lib/base/path.h"
#include "lib/protocol/request.h"
#include "lib/protocol/share_device.h"
#include "lib/protocol/staging.h"

static int top = -1;
static struct string_list mounted;

/* Only what is mounted somewhere can be copied, so all of it is there for a moment. */
static int open_part(const char *name)
{
    AUTO_FREE char *point = path_join("/dev", staging_invent_name().text);
    AUTO_FREE char *path = heap_format("%s/%s", point, name);
    int tree = mkdir(point, 0700) == 0 && mount(SHARE_TAG, point, "virtiofs", MS_NODEV, NULL) == 0
                   ? tree_open(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC)
                   : -1;
    int cause = errno;
    umount2(point, MNT_DETACH);
    rmdir(point);
    errno = cause;
    return tree;
}

int share_open(const char *key, uid_t uid, gid_t gid)
{
    AUTO_FREE char *name = heap_format("%s:%u:%u", key, uid, gid);
    return open_part(name);
}

static bool mount_one(uint32_t index, const struct setup_share *share, struct error *error)
{
    struct account owner;
    if (!account_find("/", share->owner, &owner, error))
        return fail_within(error, "the owner of the share at %s", share->path);
    AUTO_FREE char *key = heap_format("%u", index);
    AUTO_CLOSE int tree = share_open(key, owner.uid, owner.gid);
    struct mount_attr attributes = {.attr_set = share->is_writable ? 0 : MOUNT_ATTR_RDONLY};
    string_list_add(&mounted, share->path);
    return (tree >= 0 && tree_set(tree, "", AT_EMPTY_PATH, &attributes, sizeof attributes) == 0 &&
            system_attach(tree, share->path)) ||
           fail_errno(error, "cannot put a share at %s", share->path);
}

static int compare_paths(const void *one, const void *other, void *shares)
{
    const struct setup_share *all = shares;
    return path_compare(all[*(const uint32_t *)one].path, all[*(const uint32_t *)other].path);
}

bool shares_mount(const struct setup_request *request, struct error *error)
{
    for (size_t i = mounted.count; i-- > 0;)
        umount2(mounted.items[i], MNT_DETACH);
    string_list_free(&mounted);
    mounted = (struct string_list){0};
    if (request->has_share_device && top < 0 && (top = open_part(".")) < 0) {
        error_set_errno(error, "cannot mount the shares");
        return fail_remedy(error, "the guest's kernel needs CONFIG_VIRTIO_FS");
    }
    /* Outer paths go first, so that a share inside another is laid over it. */
    uint32_t order[SETUP_INPUTS_MAX];
    for (uint32_t i = 0; i < request->share_count; i++)
        order[i] = i;
    qsort_r(order, request->share_count, sizeof *order, compare_paths, (void *)request->shares);
    for (uint32_t i = 0; i < request->share_count; i++)
        if (!mount_one(order[i], &request->shares[order[i]], error))
            return false;
    return true;
}

void shares_catch_up(void)
{
    enum { TWO_TICKS = 20000 };
    struct stat status;
    if (top >= 0 && fstatat(top, SHARE_PROBE, &status, 0) < 0 && errno == EAGAIN)
        usleep(SHARE_CACHE_SECONDS * 1000000 + TWO_TICKS);
}
