#include "lib/base/janitor.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/tool.h"

static _Noreturn void clean_up_after(int lifeline, const char *path)
{
    enum { TRIES = 100, PAUSE_MICROSECONDS = 10000 };
    setsid();
    prctl(PR_SET_NAME, "cordon-janitor");
    if (dup2(lifeline, STDIN_FILENO) < 0 || close_range(STDOUT_FILENO, ~0U, 0) < 0)
        _exit(1);
    read_exact(STDIN_FILENO, &(char){0}, 1);
    /* A helper dies just after its parent, and may add an entry until then. */
    for (int try = 0; try < TRIES && !remove_tree(AT_FDCWD, path); try++)
        usleep(PAUSE_MICROSECONDS);
    _exit(0);
}

struct janitor janitor_start(const char *path)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return NO_JANITOR;
    AUTO_CLOSE int watched = ends[0];
    AUTO_CLOSE int held = ends[1];
    pid_t pid = fork();
    if (pid == 0)
        clean_up_after(watched, path);
    return pid < 0 ? NO_JANITOR : (struct janitor){pid, descriptor_take(&held)};
}

void janitor_dismiss(struct janitor *janitor)
{
    if (janitor->pid == 0)
        return;
    child_end(&janitor->pid);
    descriptor_close(&janitor->lifeline);
}
