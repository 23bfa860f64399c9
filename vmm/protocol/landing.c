#include "protocol/landing.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/path.h"
#include "protocol/tree.h"

#define STAGING_NAME ".cordon-partial-XXXXXX"

static bool is_folder(const char *path, bool follow)
{
    struct stat status;
    return fstatat(AT_FDCWD, path, &status, follow ? 0 : AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(status.st_mode);
}

char *landing_name_of(const char *source)
{
    AUTO_FREE char *trimmed = heap_string(source);
    for (size_t length = strlen(trimmed); length > 0 && trimmed[length - 1] == '/';)
        trimmed[--length] = '\0';
    const char *name = path_name(trimmed);
    return heap_string(strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ? "" : name);
}

bool landing_open(struct landing *landing, const char *destination, struct error *error)
{
    struct stat status;
    if (stat(destination, &status) == 0 && !S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
        return fail(error, "%s is not a file or a folder; name one that is", destination);
    landing->wants_folder = *destination && !*path_name(destination);
    landing->destination = path_resolve(destination);
    if (!landing->destination)
        return fail_errno(error, "cannot use %s", destination);

    AUTO_FREE char *beside = is_folder(landing->destination, true)
                                 ? heap_string(landing->destination)
                                 : path_parent(landing->destination);
    char *staging = path_join(beside, STAGING_NAME);
    if (!mkdtemp(staging)) {
        error_set_errno(error, "cannot write to %s", beside);
        free(staging);
        return errno == ENOENT && fail_remedy(error, "make that folder first");
    }
    landing->staging = staging;
    landing->folder = open(staging, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return landing->folder >= 0 || fail_errno(error, "cannot write to %s", beside);
}

static bool copy_content(const char *from, const char *to, int flags)
{
    AUTO_CLOSE int source = open(from, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_CLOSE int target = open(to, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | flags, 0600);
    return source >= 0 && target >= 0 && copy_file_content(source, target);
}

/* `to` is new, and on another file system. */
static bool copy_across(const char *from, const char *to)
{
    struct stat status;
    AUTO_STRINGS struct string_list names = {0};
    AUTO_FREE char *target = read_link(AT_FDCWD, from);
    if (lstat(from, &status) < 0 ||
        !(target                    ? symlink(target, to) == 0
          : S_ISDIR(status.st_mode) ? mkdir(to, 0700) == 0 && list_path(AT_FDCWD, from, &names)
                                    : copy_content(from, to, O_CREAT | O_EXCL)))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner_from = path_join(from, names.items[i]);
        AUTO_FREE char *inner_to = path_join(to, names.items[i]);
        if (!copy_across(inner_from, inner_to))
            return false;
    }
    /* Some file systems have no owners or modes. */
    if (lchown(to, status.st_uid, status.st_gid) < 0 ||
        (!target && chmod(to, status.st_mode & 07777) < 0))
        errno = 0;
    utimensat(AT_FDCWD, to, (struct timespec[]){status.st_atim, status.st_mtim},
              AT_SYMLINK_NOFOLLOW);
    return true;
}

/* Beneath another mount it is staged once more, so that it still arrives whole. A file that is a
 * mount of its own can only be written over. */
static bool move(const char *from, const char *to)
{
    if (rename(from, to) == 0)
        return true;
    if (errno != EXDEV)
        return errno == EBUSY && copy_content(from, to, O_TRUNC);
    AUTO_FREE char *folder = path_parent(to);
    AUTO_FREE char *staging = path_join(folder, STAGING_NAME);
    if (!mkdtemp(staging))
        return false;
    AUTO_FREE char *item = path_join(staging, TREE_ITEM);
    bool moved = copy_across(from, item) &&
                 (rename(item, to) == 0 || (errno == EBUSY && copy_content(item, to, O_TRUNC)));
    int cause = errno;
    remove_tree(AT_FDCWD, staging);
    errno = cause;
    return moved;
}

/* So that a read-only mount beneath the destination is met before anything has been moved. */
static bool may_write_beside(const char *path)
{
    AUTO_FREE char *folder = path_parent(path);
    return faccessat(AT_FDCWD, folder, W_OK, AT_EACCESS) == 0 &&
           (faccessat(AT_FDCWD, path, W_OK, AT_SYMLINK_NOFOLLOW) == 0 || errno != EROFS);
}

/* A first pass moves nothing, so that a clash leaves the destination as it was. */
static bool merge(const char *from, const char *to, bool follow_links, bool moving,
                  struct error *error)
{
    struct stat there;
    bool folder = is_folder(from, false);
    if (lstat(to, &there) == 0 && folder != is_folder(to, folder && follow_links))
        return fail(error, "%s is %s; remove it, or copy to another place", to,
                    folder ? "not a folder, and a folder cannot take its place"
                           : "a folder, and a file cannot take its place");
    if (!folder || !is_folder(to, follow_links))
        return (moving ? move(from, to) : may_write_beside(to)) ||
               fail_errno(error, "cannot write %s", to);

    AUTO_STRINGS struct string_list names = {0};
    if (!list_path(AT_FDCWD, from, &names))
        return fail_errno(error, "cannot list %s", from);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner_from = path_join(from, names.items[i]);
        AUTO_FREE char *inner_to = path_join(to, names.items[i]);
        if (!merge(inner_from, inner_to, follow_links, moving, error))
            return false;
    }
    return true;
}

bool landing_commit(const struct landing *landing, const char *name, bool follow_links,
                    struct error *error)
{
    AUTO_FREE char *item = path_join(landing->staging, TREE_ITEM);
    struct stat status;
    if (lstat(item, &status) < 0)
        return fail(error, "the source is not a file or a folder; name one that is");
    bool into = is_folder(landing->destination, true);
    if (!into && landing->wants_folder && !S_ISDIR(status.st_mode))
        return fail(error, "there is no folder %s; make it first, or leave out the last slash",
                    landing->destination);
    AUTO_FREE char *target =
        into && *name ? path_join(landing->destination, name) : heap_string(landing->destination);
    return merge(item, target, follow_links, false, error) &&
           merge(item, target, follow_links, true, error);
}

void landing_close(struct landing *landing)
{
    descriptor_close(&landing->folder);
    if (landing->staging)
        remove_tree(AT_FDCWD, landing->staging);
    free(landing->staging);
    free(landing->destination);
}
