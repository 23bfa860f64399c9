/* The exit statuses that Cordon gives in place of the task's own. */
#pragma once

#include <sys/wait.h>

enum {
    STATUS_TRIPWIRE = 123,
    STATUS_TIMEOUT = 124,
    STATUS_FAILED = 125,
    STATUS_CANNOT_EXECUTE = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL_BASE = 128,
};

/* What a shell would give for a process that ended so. */
static inline int status_of_wait(int status)
{
    return WIFSIGNALED(status) ? STATUS_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}
