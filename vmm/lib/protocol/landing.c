#include "lib/protocol/landing.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/protocol/staging.h"

struct spot {
    int folder;
    const char *name;
};

struct walk {
    const struct landing *landing;
    bool is_moving;
    struct error *error;
};

static bool look(struct spot spot, struct stat *status)
{
    return fstatat(spot.folder, spot.name, status, AT_SYMLINK_NOFOLLOW) == 0;
}

static int open_folder(struct spot spot, int flags)
{
    return openat(spot.folder, spot.name, flags | O_DIRECTORY | O_CLOEXEC);
}

/* Only root can give files away, and some file systems have no owners. */
static void give_away(struct spot spot, uid_t uid, gid_t gid)
{
    if (fchownat(spot.folder, spot.name, uid, gid, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0)
        errno = 0;
}

static bool copy_content(struct spot from, struct spot to, int flags)
{
    AUTO_CLOSE int source = openat(from.folder, from.name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_CLOSE int target =
        openat(to.folder, to.name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | flags, 0600);
    return source >= 0 && target >= 0 && copy_file_content(source, target);
}

static bool copy_across(struct spot from, struct spot to)
{
    struct stat status;
    AUTO_STRINGS struct string_list names = {0};
    AUTO_FREE char *target = read_link(from.folder, from.name);
    AUTO_CLOSE int source = open_folder(from, O_RDONLY | O_NOFOLLOW);
    if (!look(from, &status) ||
        !(target ? symlinkat(target, to.folder, to.name) == 0
          : S_ISDIR(status.st_mode)
              ? mkdirat(to.folder, to.name, 0700) == 0 && list_folder(source, &names)
              : copy_content(from, to, O_CREAT | O_EXCL)))
        return false;
    AUTO_CLOSE int made = open_folder(to, O_PATH | O_NOFOLLOW);
    for (size_t i = 0; i < names.count; i++)
        if (!copy_across((struct spot){source, names.items[i]},
                         (struct spot){made, names.items[i]}))
            return false;
    give_away(to, status.st_uid, status.st_gid);
    if (!target && fchmodat(to.folder, to.name, status.st_mode & 07777, 0) < 0)
        errno = 0;
    utimensat(to.folder, to.name, (struct timespec[]){status.st_atim, status.st_mtim},
              AT_SYMLINK_NOFOLLOW);
    return true;
}

/* A file that is a mount of its own can only be written over. */
static bool rename_to(struct spot from, struct spot to, bool replaces)
{
    if (!replaces && renameat2(from.folder, from.name, to.folder, to.name, RENAME_NOREPLACE) == 0)
        return true;
    /* NFS and some others have no such rename. */
    if (!replaces && errno != EINVAL)
        return false;
    return renameat(from.folder, from.name, to.folder, to.name) == 0 ||
           (errno == EBUSY && copy_content(from, to, O_TRUNC));
}

/* Beneath another mount, or before Landlock's second version, it is staged once more right beside
 * its place, so that it still arrives whole. */
static bool move(struct spot from, struct spot to, bool replaces)
{
    if (rename_to(from, to, replaces))
        return true;
    if (errno != EXDEV)
        return false;
    struct staging_name name = staging_invent_name();
    struct spot staged = {to.folder, name.text};
    bool moved = copy_across(from, staged) && rename_to(staged, to, replaces);
    int cause = errno;
    remove_tree(staged.folder, staged.name);
    errno = cause;
    return moved;
}

/* So that a read-only mount beneath the destination is met before anything has been moved. */
static bool may_write(struct spot to)
{
    return faccessat(to.folder, ".", W_OK, AT_EACCESS) == 0 &&
           (faccessat(to.folder, to.name, W_OK, AT_SYMLINK_NOFOLLOW) == 0 || errno != EROFS);
}

static bool land_whole(const struct walk *walk, struct spot from, struct spot to)
{
    const struct landing *landing = walk->landing;
    struct stat there;
    bool is_there = look(to, &there);
    errno = EEXIST;
    if (landing->manner == LAND_NEW && is_there && (!S_ISREG(there.st_mode) || there.st_size > 0))
        return false;
    return walk->is_moving ? move(from, to, is_there || landing->manner != LAND_NEW)
                           : may_write(to);
}

static bool land(const struct walk *walk, struct spot from, struct spot to, const char *path)
{
    const struct landing *landing = walk->landing;
    struct stat item;
    if (!look(from, &item))
        return fail(walk->error, "the source is not a file or a folder; name one that is");
    bool is_folder = S_ISDIR(item.st_mode);
    AUTO_CLOSE int target =
        open_folder(to, O_PATH | (is_folder && landing->follows_links ? 0 : O_NOFOLLOW));
    if (landing->manner == LAND_COPY && is_folder != (target >= 0) && look(to, &item))
        return fail(walk->error, "%s is %s; remove it, or copy to another place", path,
                    is_folder ? "not a folder, and a folder cannot take its place"
                              : "a folder, and a file cannot take its place");
    if (!is_folder || target < 0 || (landing->manner == LAND_NEW && strcmp(to.name, ".") != 0))
        return land_whole(walk, from, to) || fail_errno(walk->error, "cannot write %s", path);

    AUTO_STRINGS struct string_list names = {0};
    AUTO_CLOSE int source = open_folder(from, O_RDONLY | O_NOFOLLOW);
    if (source < 0 || !list_folder(source, &names))
        return fail_errno(walk->error, "cannot list what is to go in %s", path);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        AUTO_FREE char *inner = path_join(path, name);
        if (!land(walk, (struct spot){source, name}, (struct spot){target, name}, inner))
            return false;
    }
    return true;
}

bool landing_run(const struct landing *landing, int folder, struct error *error)
{
    struct spot from = {folder, landing->from}, to = {folder, landing->to};
    /* A first pass moves nothing, so that a clash leaves the destination as it was. */
    return (landing->manner != LAND_COPY ||
            land(&(struct walk){landing, false, error}, from, to, landing->shown)) &&
           land(&(struct walk){landing, true, error}, from, to, landing->shown);
}
