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

struct name {
    int folder; /* -1 where there is nothing to compare with */
    const char *text;
};

/* One name, in the live tree and in the two lower layers that it is compared with. */
struct place {
    struct name live, input, image;
};

static bool pack_entry(struct place place, const char *path, int depth, struct error *error);

/* Any change copies a file up, which gives it a new change time. The overlay keeps the lower
 * file's inode number in the low bits of its own, which tells a file from one moved in its place.
 */
static bool is_unchanged_from(struct name lower, const struct stat *status)
{
    struct stat original;
    return lower.folder >= 0 &&
           fstatat(lower.folder, lower.text, &original, AT_SYMLINK_NOFOLLOW) == 0 &&
           original.st_mode == status->st_mode &&
           (uint32_t)original.st_ino == (uint32_t)status->st_ino &&
           original.st_ctim.tv_sec == status->st_ctim.tv_sec &&
           original.st_ctim.tv_nsec == status->st_ctim.tv_nsec;
}

static int open_lower(struct name lower)
{
    return lower.folder < 0
               ? -1
               : openat(lower.folder, lower.text, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool copy_content(struct place place, uint64_t size)
{
    static uint8_t block[FRAME_DATA_MAX];
    AUTO_CLOSE int file =
        openat(place.live.folder, place.live.text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    for (size_t step; size > 0; size -= step) {
        step = MIN(size, sizeof block);
        if (file < 0 || !read_exact(file, block, step) || !write_all(STDOUT_FILENO, block, step))
            return false;
    }
    return true;
}

static bool pack_folder(struct place place, const char *path, int depth, struct error *error)
{
    AUTO_CLOSE int folder =
        openat(place.live.folder, place.live.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int input = open_lower(place.input);
    AUTO_CLOSE int image = open_lower(place.image);
    AUTO_STRINGS struct string_list names = {0};
    if (folder < 0 || !list_folder(folder, &names))
        return fail_errno(error, "cannot list %s", *path ? path : place.live.text);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = path_join(path, names.items[i]);
        const char *name = names.items[i];
        if (!pack_entry((struct place){{folder, name}, {input, name}, {image, name}}, inner,
                        depth + 1, error))
            return false;
    }
    return true;
}

static bool pack_entry(struct place place, const char *path, int depth, struct error *error)
{
    struct stat status;
    if (fstatat(place.live.folder, place.live.text, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(error, "cannot read %s", path);
    if (strlen(path) >= PATH_MAX || depth > TREE_DEPTH_MAX)
        return fail(error, "a path is longer than %d bytes or deeper than %d folders", PATH_MAX - 1,
                    TREE_DEPTH_MAX);

    bool has_content = S_ISREG(status.st_mode) || S_ISLNK(status.st_mode);
    /* What the image has beside an input's files is not the task's doing. */
    if (has_content && is_unchanged_from(place.image, &status))
        return true;
    struct tree_entry entry = {.mode = status.st_mode,
                               .modified = status.st_mtime,
                               .unchanged = has_content && is_unchanged_from(place.input, &status)};
    snprintf(entry.path, sizeof entry.path, "%s", path);
    AUTO_FREE char *target =
        S_ISLNK(status.st_mode) ? read_link(place.live.folder, place.live.text) : NULL;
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
    struct place place = {{AT_FDCWD, resolved},
                          {layer, original},
                          {layer < 0 ? -1 : root_image_layer(), resolved ? resolved + 1 : ""}};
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
