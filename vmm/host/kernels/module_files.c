#include "host/kernels/module_files.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <string.h>

#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/path.h"
#include "lib/protocol/kernel.h"

#define NO_ESCAPE (RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS)

struct walk {
    struct string_list *paths;
    struct hasher *version;
    size_t entries;
    struct error *error;
};

void hasher_add_version(struct hasher *hasher, const struct stat *status)
{
    const int64_t version[] = {(int64_t)status->st_ino, status->st_size,
                               status->st_mtim.tv_sec,  status->st_mtim.tv_nsec,
                               status->st_ctim.tv_sec,  status->st_ctim.tv_nsec};
    hasher_add(hasher, version, sizeof version);
}

static bool is_wanted(const char *name)
{
    return fnmatch("*.ko", name, 0) == 0 || fnmatch("*.ko.*", name, 0) == 0 ||
           fnmatch("modules.*", name, 0) == 0;
}

static bool list_tree(struct walk *walk, int folder, const char *path, int depth)
{
    AUTO_STRINGS struct string_list names = {0};
    if (folder < 0 || !list_folder(folder, &names))
        return fail_errno(walk->error, "cannot read %s", *path ? path : "it");
    walk->entries += names.count;
    if (walk->entries > MODULES_ENTRIES_MAX || depth > MODULES_DEPTH_MAX)
        return fail(walk->error,
                    "it has more than %d entries or %d levels; name the kernel's own folder in "
                    "lib/modules",
                    MODULES_ENTRIES_MAX, MODULES_DEPTH_MAX);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = heap_format("%s%s%s", path, *path ? "/" : "", names.items[i]);
        struct stat status;
        if (fstatat(folder, names.items[i], &status, AT_SYMLINK_NOFOLLOW) < 0)
            return fail_errno(walk->error, "cannot read %s", inner);
        if (S_ISREG(status.st_mode) && is_wanted(names.items[i])) {
            string_list_add(walk->paths, inner);
            hasher_add(walk->version, inner, strlen(inner) + 1);
            hasher_add_version(walk->version, &status);
        } else if (S_ISDIR(status.st_mode)) {
            AUTO_CLOSE int child =
                open_resolved(folder, names.items[i], O_RDONLY | O_DIRECTORY, 0, NO_ESCAPE);
            if (!list_tree(walk, child, inner, depth + 1))
                return false;
        }
    }
    return !signals_pending_stop() || fail(walk->error, "interrupted");
}

bool module_files_list(struct module_files *files, const char *path, struct hasher *version,
                       struct error *error)
{
    files->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return list_tree(&(struct walk){&files->paths, version, 0, error}, files->folder, "", 0) ||
           fail_within(error, "`modules` %s", path);
}

int module_files_open(const struct module_files *files, uint32_t index, struct error *error)
{
    if (index >= files->paths.count) {
        error_set(error, "cordon-kernel asked for a file that is not listed");
        return -1;
    }
    /* Even to open a device may do something. */
    const char *path = files->paths.items[index];
    AUTO_CLOSE int found = open_resolved(files->folder, path, O_PATH, 0, NO_ESCAPE);
    struct stat status;
    if (found >= 0 && fstat(found, &status) == 0 && !S_ISREG(status.st_mode)) {
        error_set(error, "%s changed while it was read; try again when it is at rest", path);
        return -1;
    }
    int file = found < 0 ? -1 : reopen_read_only(found);
    if (file < 0)
        error_set_errno(error, "cannot read its module %s", path);
    return file;
}

void module_files_close(struct module_files *files)
{
    descriptor_close(&files->folder);
    string_list_free(&files->paths);
}
