#include "oci/merge.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/path.h"
#include "image/ignore.h"
#include "protocol/request.h"

static int open_inner(int folder, const char *name)
{
    return openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* Whether it would be kept from the guest as a file, or as a folder. */
static bool is_untouchable(const struct merge *merge, int target, const char *name,
                           const char *path, bool is_folder)
{
    struct stat status;
    return ignore_match(merge->untouchable, path, is_folder) == IGNORE_EXCLUDED ||
           (fstatat(target, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            ignore_match(merge->untouchable, path, S_ISDIR(status.st_mode)) == IGNORE_EXCLUDED);
}

/* `kept` is the same folder among the changes, or -1 if the container has removed it. `target` is
 * -1 if somebody else has. A folder in which nothing has changed is dropped from the changes. */
static bool take_removals(const struct merge *merge, int removed, int kept, int target,
                          const char *above, struct error *error)
{
    AUTO_STRINGS struct string_list names = {0};
    if (!list_folder(removed, &names))
        return fail_errno(error, "cannot list what was removed");
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        AUTO_FREE char *path = path_join(above, name);
        AUTO_CLOSE int inner = open_inner(removed, name);
        if (is_untouchable(merge, target, name, path, inner >= 0))
            continue;
        if (inner < 0) {
            if (target >= 0 && unlinkat(target, name, 0) < 0 && errno != ENOENT && errno != EISDIR)
                return fail_errno(error, "cannot remove %s", path);
            continue;
        }
        AUTO_CLOSE int inner_kept = open_inner(kept, name);
        AUTO_CLOSE int inner_target = open_inner(target, name);
        if (!take_removals(merge, inner, inner_kept, inner_target, path, error))
            return false;
        /* Neither goes unless it is empty. */
        unlinkat(inner_kept < 0 ? target : kept, name, AT_REMOVEDIR);
    }
    return true;
}

/* Only root can give files away, and anyone else's are their own already. */
static void give_away(int folder, const char *name, uid_t uid, gid_t gid)
{
    if (fchownat(folder, name, uid, gid, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0)
        errno = 0;
}

static int open_or_make(const struct merge *merge, int target, const char *name, mode_t mode)
{
    int folder = open_inner(target, name);
    if (folder >= 0)
        return folder;
    unlinkat(target, name, 0);
    bool made = mkdirat(target, name, mode) == 0;
    folder = made || errno == EEXIST ? open_inner(target, name) : -1;
    if (made && folder >= 0)
        give_away(folder, "", merge->uid, merge->gid);
    return folder;
}

static bool take_changes(const struct merge *merge, int changed, int target, const char *above,
                         struct error *error)
{
    AUTO_STRINGS struct string_list names = {0};
    if (!list_folder(changed, &names))
        return fail_errno(error, "cannot list what was changed");
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        AUTO_FREE char *path = path_join(above, name);
        AUTO_CLOSE int inner = open_inner(changed, name);
        struct stat status = {0};
        if (is_untouchable(merge, target, name, path, inner >= 0))
            continue;
        if (inner < 0) {
            bool replaces = fstatat(target, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
            give_away(changed, name, replaces ? status.st_uid : merge->uid,
                      replaces ? status.st_gid : merge->gid);
            if (renameat(changed, name, target, name) < 0)
                return fail_errno(error, "cannot write %s", path);
            continue;
        }
        fstat(inner, &status);
        AUTO_CLOSE int inner_target = open_or_make(merge, target, name, status.st_mode & 0777);
        if (inner_target < 0)
            return fail_errno(error, "cannot make %s", path);
        if (!take_changes(merge, inner, inner_target, path, error))
            return false;
    }
    return true;
}

/* A file that is bound by itself must stay the same file, as others may have it mounted. */
static bool rewrite(int staging, int target, struct error *error)
{
    struct stat status;
    AUTO_CLOSE int from = openat(staging, TREE_CHANGED, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (from < 0 || fstat(from, &status) < 0 || !S_ISREG(status.st_mode))
        return true;
    AUTO_FREE char *path = heap_format("/proc/self/fd/%d", target);
    AUTO_CLOSE int to = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    return (to >= 0 && copy_file_content(from, to)) || fail_errno(error, "cannot write it");
}

bool merge_changes(const struct merge *merge, int staging, int target, bool is_whole,
                   struct error *error)
{
    struct stat status;
    if (fstat(target, &status) == 0 && S_ISREG(status.st_mode))
        return rewrite(staging, target, error);
    AUTO_CLOSE int changed = open_inner(staging, TREE_CHANGED);
    AUTO_CLOSE int removed = is_whole ? open_inner(staging, TREE_REMOVED) : -1;
    return (removed < 0 || take_removals(merge, removed, changed, target, "", error)) &&
           (changed < 0 || take_changes(merge, changed, target, "", error));
}
