#include "lib/protocol/tree_pack.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"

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

static bool copy_content(struct tree_packer *packer, int file, uint64_t size)
{
    static uint8_t block[65536];
    for (size_t step; size > 0; size -= step) {
        step = MIN(size, sizeof block);
        if (!read_exact(file, block, step) || !put(packer, block, step))
            return false;
    }
    return true;
}

/* What an entry holds is opened before it is announced, so that a failure can take its place. */
struct opened {
    int fd;
    char *target;
    struct string_list names;
};

static void opened_close(struct opened *opened)
{
    descriptor_close(&opened->fd);
    free(opened->target);
    string_list_free(&opened->names);
}

static bool open_entry(struct tree_name name, struct stat *status, struct opened *opened)
{
    if (S_ISLNK(status->st_mode)) {
        opened->target = read_link(name.folder, name.text);
        status->st_size = opened->target ? (off_t)strlen(opened->target) : 0;
        return opened->target;
    }
    opened->fd =
        openat(name.folder, name.text, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    return opened->fd >= 0 && (S_ISDIR(status->st_mode) ? list_folder(opened->fd, &opened->names)
                                                        : file_settle_size(&opened->fd, status));
}

static bool pack_names(struct tree_packer *packer, struct tree_place place,
                       const struct opened *folder, const char *path, int depth)
{
    AUTO_CLOSE int input = open_lower(place.input);
    AUTO_CLOSE int image = open_lower(place.image);
    for (size_t i = 0; i < folder->names.count; i++) {
        const char *name = folder->names.items[i];
        AUTO_FREE char *inner = path_join(path, name);
        if (!pack_entry(packer,
                        (struct tree_place){{folder->fd, name}, {input, name}, {image, name}},
                        inner, depth + 1))
            return false;
    }
    return true;
}

/* A file's new length can reach the disk before its content does. */
static bool may_be_torn(struct tree_name lower, const struct stat *status)
{
    struct stat original;
    return S_ISREG(status->st_mode) && status->st_size == 0 && lower.folder >= 0 &&
           fstatat(lower.folder, lower.text, &original, AT_SYMLINK_NOFOLLOW) == 0 &&
           original.st_size > 0;
}

static bool pack_entry(struct tree_packer *packer, struct tree_place place, const char *path,
                       int depth)
{
    __attribute__((cleanup(opened_close))) struct opened opened = {.fd = -1};
    struct stat status = {0};
    if (strlen(path) >= PATH_MAX || depth > TREE_DEPTH_MAX)
        return fail(packer->error, "a path is longer than %d bytes or deeper than %d folders",
                    PATH_MAX - 1, TREE_DEPTH_MAX);
    bool is_sound = fstatat(place.live.folder, place.live.text, &status, AT_SYMLINK_NOFOLLOW) == 0;
    bool has_content = S_ISREG(status.st_mode) || S_ISLNK(status.st_mode);
    /* What the image has beside an input's files is not the task's doing. */
    if (has_content && (is_unchanged_from(place.image, &status) ||
                        (packer->passes_over && packer->passes_over(&status))))
        return true;
    bool unchanged = (has_content || packer->trusts_folders) &&
                     is_unchanged_from(place.input, &status) &&
                     !(packer->is_always_sent && packer->is_always_sent(path));
    if ((has_content || S_ISDIR(status.st_mode)) && !unchanged)
        is_sound = open_entry(place.live, &status, &opened);
    if (!is_sound && !packer->salvages)
        return fail_errno(packer->error, "cannot read %s", place.live.text);
    is_sound &= !(packer->salvages &&
                  (may_be_torn(place.input, &status) || may_be_torn(place.image, &status)));

    struct tree_entry entry = {
        .mode = is_sound ? status.st_mode : TREE_UNREADABLE,
        .unchanged = unchanged,
        .size = is_sound && has_content && !unchanged ? (uint64_t)status.st_size : 0,
        .modified = status.st_mtime};
    snprintf(entry.path, sizeof entry.path, "%s", path);
    if (!tree_write_entry(packer->fd, &entry) ||
        !(opened.target ? put(packer, opened.target, entry.size)
                        : copy_content(packer, opened.fd, entry.size)))
        return fail_errno(packer->error, "cannot copy %s", place.live.text);
    if (packer->saw_entry)
        packer->saw_entry(packer, &entry);
    return !S_ISDIR(entry.mode) || unchanged || pack_names(packer, place, &opened, path, depth);
}

bool tree_pack(struct tree_packer *packer, struct tree_place place, const char *name)
{
    __attribute__((cleanup(opened_close))) struct opened top = {.fd = -1};
    if (*name)
        return pack_entry(packer, place, name, 1);
    return (open_entry(place.live, &(struct stat){.st_mode = S_IFDIR}, &top) ||
            fail_errno(packer->error, "cannot list %s", place.live.text)) &&
           pack_names(packer, place, &top, "", 0);
}
