#include "lib/base/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/path.h"
#include "lib/base/status.h"

enum { ARRANGED_MAX = 80 };

char *tool_find(const char *name)
{
    const char *path = getenv("PATH");
    AUTO_FREE char *folders =
        heap_format("%s:/usr/bin:/usr/sbin:/sbin:/usr/libexec:/usr/lib/qemu", path ? path : "");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        char *candidate = path_join(folder, name);
        if (candidate[0] == '/' && access(candidate, X_OK) == 0)
            return candidate;
        free(candidate);
    }
    return NULL;
}

bool arrange_descriptors(const int *fds, size_t count)
{
    int moved[ARRANGED_MAX];
    INVARIANT(count <= ARRANGED_MAX);
    for (size_t i = 0; i < count; i++) {
        moved[i] = fds[i] < 0 ? -1 : descriptor_copy_above(fds[i], count);
        if (fds[i] >= 0 && moved[i] < 0)
            return false;
    }
    for (size_t i = 0; i < count; i++)
        if (moved[i] < 0)
            close((int)i);
        else if (dup2(moved[i], (int)i) < 0)
            return false;
    return close_range((unsigned)count, ~0U, CLOSE_RANGE_CLOEXEC) == 0;
}

pid_t tool_start(char *const *argv, int log, const int *kept, size_t kept_count,
                 void (*prepare)(void))
{
    INVARIANT(kept_count + 3 <= ARRANGED_MAX);
    pid_t parent = getpid();
    pid_t child = fork();
    if (child != 0)
        return child;
    int fds[ARRANGED_MAX] = {open("/dev/null", O_RDONLY | O_CLOEXEC), log, log};
    for (size_t i = 0; i < kept_count; i++)
        fds[3 + i] = kept[i];
    if (!arrange_descriptors(fds, 3 + kept_count))
        _exit(STATUS_FAILED);
    setsid();
    signals_reset();
    if (prepare)
        prepare();
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
        execv(argv[0], argv);
    perror(argv[0]);
    _exit(STATUS_FAILED);
}

int child_end(pid_t *pid)
{
    int status = 0;
    if (*pid > 0) {
        kill(*pid, SIGKILL);
        while (waitpid(*pid, &status, 0) < 0 && errno == EINTR)
            ;
    }
    *pid = 0;
    return status;
}
