#include "init/service.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "init/cgroup.h"
#include "init/errands.h"
#include "init/system.h"
#include "lib/base/descriptor.h"
#include "lib/base/status.h"
#include "lib/protocol/wire.h"

static struct service_settings settings;
/* Not a bool: a comparison stored straight to a page that faults, as any does after a fork, may be
 * repeated by QEMU's software CPU with the wrong flags. */
static pid_t running;

const struct service_settings *service_settings(void)
{
    return &settings;
}

pid_t service_fork(struct cursor encoded, int cgroup)
{
    errno = EEXIST;
    if (running > 0)
        return -1;
    service_settings_free(&settings);
    errno = EINVAL;
    if (!service_settings_decode(encoded, &settings))
        return -1;
    AUTO_FREE char *processes = heap_format("%u", settings.processes + (settings.restart ? 1 : 0));
    if (settings.processes && !write_setting(cgroup, "../pids.max", processes))
        return -1;
    running = cgroup_fork(cgroup, settings.restart ? 0 : CLONE_NEWPID);
    return running;
}

/* While the service is ending, or between two of its lives, there is nothing to join. */
pid_t service_fork_beside(int cgroup)
{
    AUTO_CLOSE int space = running > 0 ? open("/proc/1/ns/pid", O_RDONLY | O_CLOEXEC) : -1;
    pid_t pid = space < 0 ? -1 : cgroup_fork_among(cgroup, space);
    return pid < 0 ? cgroup_fork(cgroup, 0) : pid;
}

static void uncover_proc(void)
{
    while (access("/proc/self", F_OK) < 0 && umount2("/proc", MNT_DETACH) == 0)
        ;
}

void service_ended(bool had_started)
{
    if (!had_started) {
        service_settings_free(&settings);
        settings = (struct service_settings){0};
    }
    running = 0;
    uncover_proc();
}

/* Returns only in a child, or with -1. */
static pid_t keep_restarting(void)
{
    for (uint32_t restarts = 0;; restarts++) {
        int status = 0;
        pid_t pid = (pid_t)syscall(SYS_clone, CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0);
        if (pid == 0)
            setsid();
        if (pid <= 0)
            return pid;
        close_range(STREAM_COUNT, ~0U, 0);
        waitpid(pid, &status, 0);
        uncover_proc();
        if ((status == 0 && settings.restart == RESTART_ON_FAILURE) ||
            (settings.restarts && restarts == settings.restarts))
            _exit(status_of_wait(status));
        sleep(1);
    }
}

bool service_enter(struct error *error)
{
    if (settings.restart && keep_restarting() < 0)
        return fail_errno(error, "cannot start a process in the guest");
    return system_mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL, error);
}

bool service_start_init(struct error *error)
{
    pid_t child = settings.has_init ? fork() : 0;
    if (child > 0) {
        AUTO_FREE char *number = heap_format("%d", child);
        execl(ERRANDS_PROGRAM, ERRANDS_PROGRAM, "reap", number, NULL);
    }
    return child == 0 || fail_errno(error, "cannot start the service's init");
}
