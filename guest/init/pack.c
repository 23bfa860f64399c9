#include "init/pack.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/path.h"
#include "init/root.h"
#include "protocol/tree.h"

/* A name in the live tree, and the same name in the input that it is compared with, if any. */
struct place {
    int folder;
    const char *name;
    int original_folder;
    const char *original_name;
};

static bool pack_entry(struct place place, const char *path, int depth, struct error *error);

/* Any change copies a file up, which gives it a new change time. The overlay keeps the lower
 * file's inode number in the low bits of its own, which tells a file from one moved in its place.
 */
static bool is_unchanged(struct place place, const struct stat *status)
{
    struct stat original;
    return place.original_folder >= 0 &&
           fstatat(place.original_folder, place.original_name, &original, AT_SYMLINK_NOFOLLOW) ==
               0 &&
           original.st_mode == status->st_mode &&
           (uint32_t)original.st_ino == (uint32_t)status->st_ino &&
           original.st_ctim.tv_sec == status->st_ctim.tv_sec &&
           original.st_ctim.tv_nsec == status->st_ctim.tv_nsec;
}

static bool copy_content(struct place place, uint64_t size)
{
    static uint8_t block[FRAME_DATA_MAX];
    AUTO_CLOSE int file = openat(place.folder, place.name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    for (size_t step; size > 0; size -= step) {
        step = MIN(size, sizeof block);
        if (file < 0 || !read_exact(file, block, step) || !write_all(STDOUT_FILENO, block, step))
            return false;
    }
    return true;
}

static bool pack_folder(struct place place, const char *path, int depth, struct error *error)
{
    AUTO_CLOSE int folder = openat(place.folder, place.name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int original = openat(place.original_folder, place.original_name,
                                     O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_STRINGS struct string_list names = {0};
    if (folder < 0 || !list_folder(folder, &names))
        return fail_errno(error, "cannot list %s", *path ? path : place.name);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = path_join(path, names.items[i]);
        if (!pack_entry((struct place){folder, names.items[i], original, names.items[i]}, inner,
                        depth + 1, error))
            return false;
    }
    return true;
}

static bool pack_entry(struct place place, const char *path, int depth, struct error *error)
{
    struct stat status;
    if (fstatat(place.folder, place.name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(error, "cannot read %s", path);
    if (strlen(path) >= PATH_MAX || depth > TREE_DEPTH_MAX)
        return fail(error, "a path is longer than %d bytes or deeper than %d folders", PATH_MAX - 1,
                    TREE_DEPTH_MAX);

    bool has_content = S_ISREG(status.st_mode) || S_ISLNK(status.st_mode);
    struct tree_entry entry = {.mode = status.st_mode,
                               .modified = status.st_mtime,
                               .unchanged = has_content && is_unchanged(place, &status)};
    snprintf(entry.path, sizeof entry.path, "%s", path);
    AUTO_FREE char *target = S_ISLNK(status.st_mode) ? read_link(place.folder, place.name) : NULL;
    if (has_content && !entry.unchanged)
        entry.size = target ? strlen(target) : (uint64_t)status.st_size;
    if (!tree_write_entry(STDOUT_FILENO, &entry) ||
        !(target ? write_all(STDOUT_FILENO, target, entry.size) : copy_content(place, entry.size)))
        return fail_errno(error, "cannot copy %s", path);
    return !S_ISDIR(status.st_mode) || pack_folder(place, path, depth, error);
}

bool pack_tree(const struct pack_request *request, struct error *error)
{
    AUTO_CLOSE int layer = request->against_input == PACK_EVERYTHING
                               ? -1
                               : root_open_input_layer(request->against_input);
    AUTO_FREE char *original = heap_format(INPUT_ENTRY_PREFIX "%u", request->against_input);
    AUTO_FREE char *resolved = realpath(request->path, NULL);
    struct place place = {AT_FDCWD, resolved, layer, original};
    struct stat status;
    if (resolved && stat(resolved, &status) == 0) {
        if (!(S_ISDIR(status.st_mode) ? pack_folder(place, "", 0, error)
                                      : pack_entry(place, path_name(request->path), 1, error)))
            return false;
    } else if (errno != ENOENT && errno != ENOTDIR) {
        return fail_errno(error, "cannot read %s", request->path);
    }
    return tree_write_end(STDOUT_FILENO) || fail_errno(error, "cannot end the copy");
}
