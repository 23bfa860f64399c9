#include "lib/protocol/landing.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/formats/ignore.h"
#include "lib/protocol/request.h"
#include "lib/protocol/staging.h"

struct spot {
    int folder;
    const char *name;
};

struct walk {
    const struct landing *landing;
    const struct string_list *untouchable;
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

/* Whether it would be kept from the guest as a file, or as a folder. */
static bool is_untouchable(const struct walk *walk, struct spot to, const char *path,
                           bool is_folder)
{
    struct stat status;
    return *path &&
           (ignore_match(walk->untouchable, path, is_folder) == IGNORE_EXCLUDED ||
            (look(to, &status) &&
             ignore_match(walk->untouchable, path, S_ISDIR(status.st_mode)) == IGNORE_EXCLUDED));
}

static bool land_whole(const struct walk *walk, struct spot from, struct spot to)
{
    const struct landing *landing = walk->landing;
    struct stat there = {.st_uid = landing->uid, .st_gid = landing->gid};
    bool is_there = look(to, &there);
    errno = EEXIST;
    if (landing->manner == LAND_NEW && is_there && (!S_ISREG(there.st_mode) || there.st_size > 0))
        return false;
    if (landing->manner == LAND_CHANGES)
        give_away(from, there.st_uid, there.st_gid);
    return walk->is_moving ? move(from, to, is_there || landing->manner != LAND_NEW)
                           : may_write(to);
}

static int make_folder(const struct landing *landing, struct spot to, mode_t mode)
{
    unlinkat(to.folder, to.name, 0);
    bool is_made = mkdirat(to.folder, to.name, mode & 0777) == 0;
    int folder = is_made || errno == EEXIST ? open_folder(to, O_PATH | O_NOFOLLOW) : -1;
    if (is_made && folder >= 0)
        give_away((struct spot){folder, ""}, landing->uid, landing->gid);
    return folder;
}

static bool land(const struct walk *walk, struct spot from, struct spot to, const char *path)
{
    const struct landing *landing = walk->landing;
    struct stat item;
    if (!look(from, &item))
        return landing->manner == LAND_CHANGES ||
               fail(walk->error, "the source is not a file or a folder; name one that is");
    bool is_folder = S_ISDIR(item.st_mode);
    if (is_untouchable(walk, to, path, is_folder))
        return true;
    AUTO_CLOSE int target =
        open_folder(to, O_PATH | (is_folder && landing->follows_links ? 0 : O_NOFOLLOW));
    if (landing->manner == LAND_CHANGES && is_folder && target < 0 &&
        (target = make_folder(landing, to, item.st_mode)) < 0)
        return fail_errno(walk->error, "cannot make %s", path);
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

/* `kept` is the same folder among the changes, or -1 if the container has removed it. `target` is
 * -1 if somebody else has. A folder in which nothing has changed is dropped from the changes. */
static bool take_removals(const struct walk *walk, int removed, int kept, int target,
                          const char *above)
{
    AUTO_STRINGS struct string_list names = {0};
    if (!list_folder(removed, &names))
        return fail_errno(walk->error, "cannot list what was removed");
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        AUTO_FREE char *path = path_join(above, name);
        AUTO_CLOSE int inner = open_folder((struct spot){removed, name}, O_RDONLY | O_NOFOLLOW);
        if (is_untouchable(walk, (struct spot){target, name}, path, inner >= 0))
            continue;
        if (inner < 0) {
            if (target >= 0 && unlinkat(target, name, 0) < 0 && errno != ENOENT && errno != EISDIR)
                return fail_errno(walk->error, "cannot remove %s", path);
            continue;
        }
        AUTO_CLOSE int inner_kept = open_folder((struct spot){kept, name}, O_RDONLY | O_NOFOLLOW);
        AUTO_CLOSE int inner_target =
            open_folder((struct spot){target, name}, O_RDONLY | O_NOFOLLOW);
        if (!take_removals(walk, inner, inner_kept, inner_target, path))
            return false;
        /* Neither goes unless it is empty. */
        unlinkat(inner_kept < 0 ? target : kept, name, AT_REMOVEDIR);
    }
    return true;
}

bool landing_run(const struct landing *landing, int folder, const struct string_list *untouchable,
                 struct error *error)
{
    struct walk walk = {landing, untouchable, false, error};
    struct spot from = {folder, landing->from}, to = {folder, landing->to};
    /* A first pass moves nothing, so that a clash leaves the destination as it was. */
    if (landing->manner == LAND_COPY && !land(&walk, from, to, landing->shown))
        return false;
    walk.is_moving = true;
    if (landing->manner != LAND_CHANGES)
        return land(&walk, from, to, landing->shown);
    AUTO_CLOSE int staged = open_folder(from, O_PATH | O_NOFOLLOW);
    AUTO_CLOSE int changed =
        open_folder((struct spot){staged, TREE_CHANGED}, O_RDONLY | O_NOFOLLOW);
    AUTO_CLOSE int removed =
        landing->takes_removals
            ? open_folder((struct spot){staged, TREE_REMOVED}, O_RDONLY | O_NOFOLLOW)
            : -1;
    return (removed < 0 || take_removals(&walk, removed, changed, folder, "")) &&
           (changed < 0 || land(&walk, (struct spot){staged, TREE_CHANGED}, to, ""));
}
