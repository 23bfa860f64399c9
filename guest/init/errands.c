#include "init/errands.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>

#include "init/files.h"
#include "init/modprobe.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/status.h"

bool errands_offer(struct error *error)
{
    return (mknod(ERRANDS_PROGRAM, S_IFREG, 0) == 0 &&
            mount("/init", ERRANDS_PROGRAM, NULL, MS_BIND, NULL) == 0) ||
           fail_errno(error, "cannot make " ERRANDS_PROGRAM);
}

/* As a service's PID 1: passes signals on to its command, and reaps until that has ended. */
static int reap(pid_t command)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    for (;;) {
        int status;
        for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) != 0;)
            if (pid == command || pid < 0)
                return pid < 0 ? STATUS_FAILED : status_of_wait(status);
        int number = sigwaitinfo(&all, NULL);
        if (number > 0 && number != SIGCHLD)
            kill(command, number);
    }
}

/* Over all CPUs, since the boot. Waiting for a disk counts. */
static double busy_seconds(void)
{
    AUTO_BUFFER struct buffer text = {0};
    read_file(AT_FDCWD, "/proc/uptime", SIZE_MAX, &text);
    char *idle;
    double up = strtod(buffer_text(&text), &idle);
    return up * get_nprocs() - strtod(idle, NULL);
}

/* Waits until the guest has been nearly idle for a second, or for `seconds` if it never is. */
static int settle(int seconds)
{
    enum { LOOKS_PER_SECOND = 4 };
    const double quiet = 0.25 / LOOKS_PER_SECOND;
    int64_t deadline = clock_now() + seconds * SECOND;
    double before = busy_seconds();
    for (int quiet_looks = 0; quiet_looks < LOOKS_PER_SECOND && clock_now() < deadline;) {
        usleep(1000000 / LOOKS_PER_SECOND);
        double now = busy_seconds();
        quiet_looks = now - before < quiet ? quiet_looks + 1 : 0;
        before = now;
    }
    return 0;
}

int errands_main(int count, char **arguments)
{
    int number = count == 3 ? (int)strtol(arguments[2], NULL, 10) : 0;
    if (number > 0 && strcmp(arguments[1], "reap") == 0)
        return reap(number);
    if (number > 0 && strcmp(arguments[1], "settle") == 0)
        return settle(number);
    if (count > 1 && strcmp(arguments[1], "files") == 0)
        return files_main(count - 2, arguments + 2);
    return modprobe_main(count, arguments);
}
