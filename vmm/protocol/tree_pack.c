#include "protocol/tree_pack.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/path.h"

static bool pack_entry(struct tree_packer *packer, struct tree_place place, const char *path,
                       int depth);

/* Any change copies a file up, which gives it a new change time. The overlay keeps the lower
 * file's inode number in the low bits of its own, which tells a file from one moved in its place.
 */
static bool is_unchanged_from(struct tree_name lower, const struct stat *status)
{
    struct stat original;
    return lower.folder >= 0 &&
           fstatat(lower.folder, lower.text, &original, AT_SYMLINK_NOFOLLOW) == 0 &&
           original.st_mode == status->st_mode &&
           (uint32_t)original.st_ino == (uint32_t)status->st_ino &&
           original.st_ctim.tv_sec == status->st_ctim.tv_sec &&
           original.st_ctim.tv_nsec == status->st_ctim.tv_nsec;
}

static int open_lower(struct tree_name lower)
{
    return lower.folder < 0
               ? -1
               : openat(lower.folder, lower.text, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool put(struct tree_packer *packer, const void *bytes, size_t size)
{
    if (packer->saw_content)
        packer->saw_content(packer, bytes, size);
    return write_all(packer->fd, bytes, size);
}

static bool copy_content(struct tree_packer *packer, struct tree_name name, uint64_t size)
{
    static uint8_t block[65536];
    AUTO_CLOSE int file = size ? openat(name.folder, name.text,
                                        O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC)
                               : -1;
    for (size_t step; size > 0; size -= step) {
        step = MIN(size, sizeof block);
        if (file < 0 || !read_exact(file, block, step) || !put(packer, block, step))
            return false;
    }
    return true;
}

static bool pack_folder(struct tree_packer *packer, struct tree_place place, const char *path,
                        int depth)
{
    AUTO_CLOSE int folder =
        openat(place.live.folder, place.live.text, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_CLOSE int input = open_lower(place.input);
    AUTO_CLOSE int image = open_lower(place.image);
    AUTO_STRINGS struct string_list names = {0};
    if (folder < 0 || !list_folder(folder, &names))
        return fail_errno(packer->error, "cannot list %s", place.live.text);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = path_join(path, names.items[i]);
        const char *name = names.items[i];
        if (!pack_entry(packer, (struct tree_place){{folder, name}, {input, name}, {image, name}},
                        inner, depth + 1))
            return false;
    }
    return true;
}

static bool pack_entry(struct tree_packer *packer, struct tree_place place, const char *path,
                       int depth)
{
    struct stat status;
    if (fstatat(place.live.folder, place.live.text, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(packer->error, "cannot read %s", place.live.text);
    if (strlen(path) >= PATH_MAX || depth > TREE_DEPTH_MAX)
        return fail(packer->error, "a path is longer than %d bytes or deeper than %d folders",
                    PATH_MAX - 1, TREE_DEPTH_MAX);

    bool has_content = S_ISREG(status.st_mode) || S_ISLNK(status.st_mode);
    /* What the image has beside an input's files is not the task's doing. */
    if (has_content && (is_unchanged_from(place.image, &status) ||
                        (packer->passes_over && packer->passes_over(&status))))
        return true;
    struct tree_entry entry = {.mode = status.st_mode,
                               .modified = status.st_mtime,
                               .unchanged = has_content && is_unchanged_from(place.input, &status)};
    snprintf(entry.path, sizeof entry.path, "%s", path);
    AUTO_FREE char *target =
        S_ISLNK(status.st_mode) ? read_link(place.live.folder, place.live.text) : NULL;
    if (has_content && !entry.unchanged)
        entry.size = target ? strlen(target) : (uint64_t)status.st_size;
    if (!tree_write_entry(packer->fd, &entry) ||
        !(target ? put(packer, target, entry.size) : copy_content(packer, place.live, entry.size)))
        return fail_errno(packer->error, "cannot copy %s", place.live.text);
    if (packer->saw_entry)
        packer->saw_entry(packer, &entry);
    return !S_ISDIR(status.st_mode) || pack_folder(packer, place, path, depth);
}

bool tree_pack(struct tree_packer *packer, struct tree_place place, const char *name)
{
    return *name ? pack_entry(packer, place, name, 1) : pack_folder(packer, place, "", 0);
}
