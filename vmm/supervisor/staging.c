#include "supervisor/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/path.h"

static char *final_folder(const struct policy_output *output)
{
    return policy_output_is_file(output) ? path_parent(output->to) : heap_string(output->to);
}

/* The process id keeps it apart from another run's. */
static char *staged_path(const struct policy_output *output)
{
    AUTO_FREE char *folder = final_folder(output);
    return heap_format("%s/.cordon-partial-%d", folder, getpid());
}

bool staging_prepare(const struct policy_output *output, struct error *error)
{
    AUTO_FREE char *folder = final_folder(output);
    if (make_folders(folder, 0777) && access(folder, W_OK | X_OK) == 0)
        return true;
    error_set_errno(error, "cannot write to %s", folder);
    return fail_remedy(error, "name a `to` that you can write");
}

int staging_open(const struct policy_output *output, struct janitor *janitor, struct error *error)
{
    AUTO_FREE char *path = staged_path(output);
    *janitor = janitor_start(path);
    int fd = -1;
    if (output->changes)
        fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    else if (mkdir(path, 0700) == 0)
        fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0)
        return fd;
    error_set_errno(error, "cannot write %s", path);
    rmdir(path);
    return -1;
}

static bool rename_to_new(int from_folder, const char *from, const char *to)
{
    struct stat status;
    if (renameat2(from_folder, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return true;
    /* NFS and some others have no such rename. */
    if (errno != EINVAL)
        return false;
    errno = EEXIST;
    return lstat(to, &status) < 0 && renameat(from_folder, from, AT_FDCWD, to) == 0;
}

static bool commit_patch(const struct policy_output *output, const char *staged)
{
    AUTO_FREE char *path = policy_output_is_file(output) ? heap_string(output->to)
                                                         : path_join(output->to, "changes.patch");
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0)
        unlink(path);
    return rename_to_new(AT_FDCWD, staged, path);
}

static bool commit_folder(const struct policy_output *output, const char *staged, int folder)
{
    AUTO_STRINGS struct string_list names = {0};
    if (!list_folder(folder, &names))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(output->to, names.items[i]);
        if (!rename_to_new(folder, names.items[i], path))
            return false;
    }
    return rmdir(staged) == 0;
}

bool staging_commit(const struct policy_output *output, int staged, struct error *error)
{
    AUTO_FREE char *path = staged_path(output);
    if (output->changes ? commit_patch(output, path) : commit_folder(output, path, staged))
        return true;
    error_set_errno(error, "cannot move it into %s", output->to);
    return fail_remedy(error, "it is kept in %s", path);
}

void staging_discard(const struct policy_output *output)
{
    AUTO_FREE char *path = staged_path(output);
    remove_tree(AT_FDCWD, path);
}
