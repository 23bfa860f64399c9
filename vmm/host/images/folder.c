#include "host/images/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <linux/openat2.h>
#include <search.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/protocol/import.h"
#include "lib/protocol/import_entry.h"

#define NO_ESCAPE (RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS)

struct lister {
    struct import *import;
    struct buffer *listing;
    struct hasher hasher;
    void *linked; /* of tsearch(3): the files with several names that have been listed */
    uint64_t entries, bytes;
    struct error *error;
};

struct linked_file {
    uint64_t identity[3];
    char path[];
};

static bool cannot_read(const char *path, struct error *error)
{
    bool denied = errno == EACCES;
    error_set_errno(error, "cannot read %s", path);
    return denied && fail_remedy(error, "import it as a user who may, or import a tarball of it");
}

static int compare_files(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct linked_file));
}

/* The path under which this file was listed before, or "". */
static const char *earlier_name(struct lister *lister, const struct statx *status, const char *path)
{
    if (S_ISDIR(status->stx_mode) || status->stx_nlink < 2)
        return "";
    struct linked_file *file = heap_zeroed(sizeof *file + strlen(path) + 1);
    *file = (struct linked_file){{status->stx_dev_major, status->stx_dev_minor, status->stx_ino}};
    memcpy(file->path, path, strlen(path) + 1);
    struct linked_file **first = tsearch(file, &lister->linked, compare_files);
    if (first && *first == file)
        return "";
    free(file);
    return first ? (*first)->path : "";
}

static bool read_attributes(int folder, const char *name, struct buffer *attributes)
{
    static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    AUTO_FREE char *path = heap_format("/proc/self/fd/%d/%s", folder, name);
    ssize_t length = llistxattr(path, names, sizeof names);
    for (const char *key = names; length > 0 && key < names + length; key += strlen(key) + 1) {
        ssize_t size = lgetxattr(path, key, value, sizeof value);
        if (size < 0)
            return false;
        attribute_encode(&(struct attribute){key, cursor_over(value, (size_t)size)}, attributes);
    }
    return length >= 0 || errno == ENOTSUP;
}

static bool list_entry(struct lister *lister, int folder, const char *name, const char *path,
                       const struct statx *status)
{
    AUTO_BUFFER struct buffer attributes = {0};
    AUTO_FREE char *target = S_ISLNK(status->stx_mode) ? read_link(folder, name) : heap_string("");
    if (!target || !read_attributes(folder, name, &attributes))
        return cannot_read(path, lister->error);
    struct layer_entry entry = {
        .path = path,
        .hard_link = earlier_name(lister, status, path),
        .target = target,
        .mode = status->stx_mode,
        .uid = status->stx_uid,
        .gid = status->stx_gid,
        .major = status->stx_rdev_major,
        .minor = status->stx_rdev_minor,
        .time = status->stx_mtime.tv_sec,
        .attributes = cursor_over(buffer_bytes(&attributes), attributes.length),
    };
    entry.size = S_ISREG(entry.mode) && !*entry.hard_link ? status->stx_size : 0;
    entry_encode(&entry, lister->listing);
    const int64_t version[] = {(int64_t)status->stx_ino, status->stx_dev_major,
                               status->stx_dev_minor, status->stx_ctime.tv_sec,
                               status->stx_ctime.tv_nsec};
    hasher_add(&lister->hasher, version, sizeof version);
    lister->bytes += entry.size;
    import_show_progress(lister->import, "listing the folder", lister->bytes, 0);
    return ++lister->entries <= IMPORT_ENTRIES_MAX ||
           fail(lister->error, "it has more than %d entries; make it smaller", IMPORT_ENTRIES_MAX);
}

static bool list_tree(struct lister *lister, int parent, const char *name, const char *path,
                      int depth)
{
    struct statx status;
    if (statx(parent, name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, STATX_BASIC_STATS, &status) < 0)
        return cannot_read(path, lister->error);
    if (S_ISSOCK(status.stx_mode))
        return true;
    if (!list_entry(lister, parent, name, path, &status))
        return false;
    /* The helper refuses what is too deep, and needs to see no more of it. */
    if (!S_ISDIR(status.stx_mode) || depth > IMPORT_DEPTH_MAX ||
        (depth > 0 && status.stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return true;
    AUTO_CLOSE int folder = open_resolved(parent, name, O_RDONLY | O_DIRECTORY, 0, NO_ESCAPE);
    AUTO_STRINGS struct string_list names = {0};
    if (folder < 0 || !list_folder(folder, &names))
        return cannot_read(path, lister->error);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = path_join(depth ? path : "", names.items[i]);
        if (!list_tree(lister, folder, names.items[i], inner, depth + 1))
            return false;
    }
    return import_await(lister->import, -1, lister->error);
}

bool folder_list(struct import *import, int folder, struct buffer *listing,
                 struct digest *fingerprint, struct error *error)
{
    struct lister lister = {
        .import = import, .listing = listing, .hasher = hasher_start(), .error = error};
    bool listed = list_tree(&lister, folder, ".", ".", 0);
    tdestroy(lister.linked, free);
    hasher_add(&lister.hasher, buffer_bytes(listing), listing->length);
    *fingerprint = hasher_finish(&lister.hasher);
    return listed;
}

int folder_lend(int folder, const char *path, struct error *error)
{
    /* Even to open a device may do something. */
    AUTO_CLOSE int found = open_resolved(folder, path, O_PATH, 0, NO_ESCAPE);
    struct stat status;
    if (found >= 0 && fstat(found, &status) == 0 && !S_ISREG(status.st_mode)) {
        error_set(error, "%s changed while it was read; import it when it is at rest", path);
        return -1;
    }
    int file = found < 0 ? -1 : reopen_read_only(found);
    if (file < 0)
        cannot_read(path, error);
    return file;
}
