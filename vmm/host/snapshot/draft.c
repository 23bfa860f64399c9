#include "host/snapshot/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/snapshot/file.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"

void draft_close(struct draft *draft)
{
    descriptor_close(&draft->fd);
    if (draft->named)
        unlink(draft->hidden);
    janitor_dismiss(&draft->janitor);
    free(draft->hidden);
}

bool draft_open(struct draft *draft, const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 &&
        !(S_ISREG(status.st_mode) && (status.st_size == 0 || snapshot_is_at(path))))
        return fail(error, "%s is there already, and is not a snapshot; name another file", path);
    AUTO_FREE char *folder = path_parent(path);
    draft->hidden = heap_format("%s/.cordon-partial-%d", folder, getpid());
    draft->fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (draft->fd < 0 && errno == EOPNOTSUPP) {
        draft->janitor = janitor_start(draft->hidden);
        draft->fd = open(draft->hidden, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        draft->named = draft->fd >= 0;
    }
    return draft->fd >= 0 || fail_errno(error, "cannot write %s", path);
}

bool draft_commit(struct draft *draft, const char *path)
{
    if (fsync(draft->fd) < 0)
        return false;
    draft->named = draft->named || link_unnamed_file(draft->fd, AT_FDCWD, draft->hidden);
    return draft->named && rename(draft->hidden, path) == 0;
}
