#include "lib/context/packer.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/param.h>
#include <sys/xattr.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/context/exclusions.h"

static void free_entry(struct archive_entry **entry)
{
    archive_entry_free(*entry);
}

static ssize_t write_out(struct archive *tar, void *packer, const void *bytes, size_t size)
{
    if (write_all(((struct packer *)packer)->fd, bytes, size))
        return (ssize_t)size;
    archive_set_error(tar, errno, "%s", strerror(errno));
    return -1;
}

static bool cannot_write(const struct packer *packer)
{
    return fail(packer->error, "cannot pack the files: %s", archive_error_string(packer->tar));
}

static bool cannot_read(const struct packer *packer, const char *path)
{
    error_set_errno(packer->error, "cannot read %s", path);
    return packer->kind == PACKER_OF_CONTEXT &&
           fail_remedy(packer->error, "make it readable, or list it in .dockerignore");
}

bool packer_open(struct packer *packer, int fd)
{
    packer->fd = fd;
    struct archive *tar = packer->tar = archive_write_new();
    return (archive_write_set_format_pax_restricted(tar) == ARCHIVE_OK &&
            archive_write_set_options(tar, "hdrcharset=BINARY,xattrheader=SCHILY") == ARCHIVE_OK &&
            archive_write_set_bytes_per_block(tar, PACKER_BLOCK) == ARCHIVE_OK &&
            archive_write_set_bytes_in_last_block(tar, 1) == ARCHIVE_OK &&
            archive_write_open2(tar, packer, NULL, write_out, NULL, NULL) == ARCHIVE_OK) ||
           cannot_write(packer);
}

bool packer_finish(struct packer *packer)
{
    return archive_write_close(packer->tar) == ARCHIVE_OK || cannot_write(packer);
}

void packer_free(struct packer *packer)
{
    if (packer->tar)
        archive_write_fail(packer->tar);
    archive_write_free(packer->tar);
    archive_entry_linkresolver_free(packer->links);
}

int packer_open_path(int root, const char *path, int flags)
{
    return open_resolved(root, *path ? path : ".", flags | O_NOFOLLOW, 0,
                         RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
}

bool packer_list(int root, const char *path, struct string_list *names)
{
    AUTO_CLOSE int folder = packer_open_path(root, path, O_RDONLY | O_DIRECTORY);
    return folder >= 0 && list_folder(folder, names);
}

/* A folder that is left out is still there if something in it is taken back. */
static bool survives(const struct string_list *patterns, int root, const char *path,
                     const char *matched)
{
    AUTO_STRINGS struct string_list names = {0};
    if (!exclusions_cover(patterns, matched))
        return true;
    if (exclusions_may_spare(patterns, matched))
        packer_list(root, path, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = path_join(path, names.items[i]);
        AUTO_FREE char *inner_matched = path_join(matched, names.items[i]);
        if (survives(patterns, root, inner, inner_matched))
            return true;
    }
    return false;
}

static bool is_left_out(const struct packer *packer, int root, const char *path)
{
    return (packer->reserved && string_list_has(packer->reserved, path)) ||
           !survives(packer->ignored, root, path, path);
}

bool packer_finds(const struct packer *packer, int root, const char *path, struct stat *status)
{
    AUTO_CLOSE int handle = packer_open_path(root, path, O_PATH);
    return handle >= 0 && fstat(handle, status) == 0 && !is_left_out(packer, root, path);
}

static void add_attributes(int file, struct archive_entry *entry)
{
    static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    const char *end = names + MAX(flistxattr(file, names, sizeof names), 0);
    for (const char *name = names; name < end; name += strlen(name) + 1) {
        ssize_t size = fgetxattr(file, name, value, sizeof value);
        if (size >= 0 && strncmp(name, "trusted.overlay.", strlen("trusted.overlay.")) != 0)
            archive_entry_xattr_add_entry(entry, name, value, (size_t)size);
    }
}

static bool add_content(struct packer *packer, int file, const char *path, uint64_t size)
{
    static char block[PACKER_BLOCK];
    for (uint64_t done = 0, step; done < size; done += step) {
        step = MIN(size - done, sizeof block);
        if (!read_exact(file, block, step))
            return cannot_read(packer, path);
        if (packer->inspect)
            packer->inspect(path, block, step, done == 0, done + step == size);
        if (archive_write_data(packer->tar, block, step) != (ssize_t)step)
            return cannot_write(packer);
    }
    return true;
}

bool packer_add_whiteout(struct packer *packer, const char *folder, const char *name)
{
    __attribute__((cleanup(free_entry))) struct archive_entry *entry = archive_entry_new();
    AUTO_FREE char *path = heap_format("%s/" WHITEOUT "%s", folder, name);
    archive_entry_set_pathname(entry, path);
    archive_entry_set_mode(entry, S_IFREG);
    return archive_write_header(packer->tar, entry) >= ARCHIVE_WARN || cannot_write(packer);
}

static struct archive_entry *describe(struct packer *packer, const struct stat *status, int file,
                                      const char *name)
{
    struct archive_entry *entry = archive_entry_new(), *spare = NULL;
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, status->st_mode);
    archive_entry_set_size(entry, S_ISREG(status->st_mode) ? status->st_size : 0);
    if (packer->kind == PACKER_OF_CONTEXT) {
        buffer_put_u64(packer->times, (uint64_t)status->st_mtime);
        return entry;
    }
    archive_entry_set_mtime(entry, status->st_mtime, 0);
    archive_entry_set_uid(entry, status->st_uid);
    archive_entry_set_gid(entry, status->st_gid);
    archive_entry_set_rdev(entry, status->st_rdev);
    archive_entry_set_ino64(entry, (int64_t)status->st_ino);
    archive_entry_set_dev(entry, status->st_dev);
    archive_entry_set_nlink(entry, (unsigned)status->st_nlink);
    add_attributes(file, entry);
    if (packer->links && S_ISREG(status->st_mode))
        archive_entry_linkify(packer->links, &entry, &spare);
    return entry;
}

static bool add_entry(struct packer *packer, int root, const char *path, const char *name,
                      struct stat *status)
{
    AUTO_CLOSE int handle = packer_open_path(root, path, O_PATH);
    if (handle < 0 || fstat(handle, status) < 0)
        return cannot_read(packer, path);
    mode_t kind = status->st_mode & S_IFMT;
    bool is_plain = kind == S_IFREG || kind == S_IFDIR, is_layer = packer->kind == PACKER_OF_LAYER;
    AUTO_FREE char *parent = path_parent(name);
    if (is_layer && kind == S_IFCHR && status->st_rdev == 0)
        return packer_add_whiteout(packer, parent, path_name(name));
    if (kind == S_IFSOCK || (packer->kind == PACKER_OF_CONTEXT && !is_plain && kind != S_IFLNK))
        return true;
    AUTO_CLOSE int file = is_plain ? packer_open_path(root, path, O_RDONLY | O_NONBLOCK) : -1;
    AUTO_FREE char *target = kind == S_IFLNK ? read_link(handle, "") : NULL;
    if (is_plain ? file < 0 : kind == S_IFLNK && !target)
        return cannot_read(packer, path);
    __attribute__((cleanup(free_entry))) struct archive_entry *entry =
        describe(packer, status, file, name);
    if (target)
        archive_entry_set_symlink(entry, target);
    if (archive_write_header(packer->tar, entry) < ARCHIVE_WARN)
        return cannot_write(packer);
    char opaque = 0;
    if (is_layer && kind == S_IFDIR && fgetxattr(file, OPAQUE_ATTRIBUTE, &opaque, 1) == 1 &&
        opaque == 'y')
        return packer_add_whiteout(packer, name, &OPAQUE_WHITEOUT[strlen(WHITEOUT)]);
    return add_content(packer, file, path, (uint64_t)archive_entry_size(entry));
}

bool packer_add_entry(struct packer *packer, int root, const char *path, const char *name)
{
    return add_entry(packer, root, path, name, &(struct stat){0});
}

static bool add_tree(struct packer *packer, int root, const char *path, const char *name)
{
    struct stat status = {0};
    AUTO_STRINGS struct string_list names = {0};
    if (!add_entry(packer, root, path, name, &status))
        return false;
    if (S_ISDIR(status.st_mode) && !packer_list(root, path, &names))
        return cannot_read(packer, path);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = path_join(path, names.items[i]);
        AUTO_FREE char *inner_name = path_join(name, names.items[i]);
        if (!is_left_out(packer, root, inner) &&
            survives(packer->excluded, root, inner, strchr(inner_name, '/') + 1) &&
            !add_tree(packer, root, inner, inner_name))
            return false;
    }
    return true;
}

bool packer_add_tree(struct packer *packer, int root, const char *path, const char *name)
{
    archive_entry_linkresolver_free(packer->links);
    packer->links = archive_entry_linkresolver_new();
    archive_entry_linkresolver_set_strategy(packer->links, ARCHIVE_FORMAT_TAR_PAX_RESTRICTED);
    return add_tree(packer, root, path, name);
}
