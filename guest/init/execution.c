#include "init/execution.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool command_own_streams(uid_t uid, struct error *error)
{
    for (int fd = 0; fd < STREAM_COUNT; fd++) {
        struct stat status;
        if (fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || isatty(fd)) &&
            fchown(fd, uid, (gid_t)-1) < 0)
            return fail_errno(error, "cannot hand the command its streams");
    }
    return true;
}

void command_explain_failure(const char *program, struct job_result *failure)
{
    int cause = errno;
    bool exists = strchr(program, '/') && access(program, F_OK) == 0;
    failure->end = (cause == ENOENT || cause == ENOTDIR) ? JOB_NOT_FOUND : JOB_CANNOT_EXECUTE;
    if (cause == ENOENT && exists)
        error_set(&failure->reason, "cannot run %s: its interpreter or loader was not found",
                  program);
    else if (cause == ENOENT)
        error_set(&failure->reason, "%s: command not found", program);
    else
        error_set(&failure->reason, "cannot run %s: %s", program, strerror(cause));
}
