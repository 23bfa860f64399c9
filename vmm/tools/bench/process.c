#include "tools/bench/process.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/contract.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/status.h"
#include "lib/base/tool.h"

static int signals = -1, stopped_by;
/* Shared with children, so that the cost of our own fork is in no figure. */
static volatile int64_t *started_at;

void launch_add_all(struct launch *launch, const char *const *words)
{
    for (; *words; words++)
        string_list_add(&launch->words, *words);
}

void launch_add_format(struct launch *launch, const char *format, ...)
{
    AUTO_FREE char *word = NULL;
    va_list values;
    va_start(values, format);
    INVARIANT(vasprintf(&word, format, values) >= 0);
    va_end(values);
    string_list_add(&launch->words, word);
}

void launch_free(struct launch *launch)
{
    string_list_free(&launch->words);
}

bool processes_open(struct error *error)
{
    raise_descriptor_limit();
    signals = signals_open((const int[]){SIGINT, SIGTERM, SIGHUP, SIGQUIT, 0});
    started_at =
        mmap(NULL, sizeof *started_at, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return (signals >= 0 && started_at != MAP_FAILED && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 &&
            access("/proc/thread-self/children", R_OK) == 0) ||
           fail_errno(error, "cannot watch over child processes");
}

int interruption(void)
{
    return stopped_by = stopped_by ?: signals_next(signals);
}

bool await(int fd, short events, int64_t deadline, bool heeded, struct error *error)
{
    while (!heeded || !interruption()) {
        TURN(turn);
        turn_watch(&turn, fd, events);
        turn_watch(&turn, heeded ? signals : -1, POLLIN);
        turn_wake_at(&turn, deadline);
        turn_wait(&turn);
        if (turn_ready(&turn, fd, events))
            return true;
        if (clock_now() >= deadline)
            return fail(error, "it did not answer in time");
    }
    return fail(error, "interrupted");
}

bool rest(int64_t time, struct error *error)
{
    await(-1, 0, clock_now() + time, true, error);
    return !interruption();
}

static bool bind_within(const char *root, const char *source, const char *target)
{
    AUTO_FREE char *path = heap_format("%s%s", root, target);
    return mount(source, path, NULL, MS_BIND | MS_REC, NULL) == 0;
}

static bool enter_root(const struct launch *launch)
{
    AUTO_FREE char *user = heap_format("0 %u 1", geteuid());
    AUTO_FREE char *group = heap_format("0 %u 1", getegid());
    if (geteuid() != 0 &&
        (unshare(CLONE_NEWUSER) < 0 || !write_setting(AT_FDCWD, "/proc/self/setgroups", "deny") ||
         !write_setting(AT_FDCWD, "/proc/self/uid_map", user) ||
         !write_setting(AT_FDCWD, "/proc/self/gid_map", group)))
        return false;
    if (launch->work &&
        (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
         !bind_within(launch->root, launch->work, WORK_FOLDER) ||
         !bind_within(launch->root, "/dev", "/dev") ||
         !bind_within(launch->root, "/proc", "/proc")))
        return false;
    return chroot(launch->root) == 0 && chdir("/") == 0 && clearenv() == 0;
}

static _Noreturn void become(const struct launch *launch, const int fds[4])
{
    /* Out of the terminal's reach: on Ctrl-C it is for us to end things in order. */
    setsid();
    signals_reset();
    if (arrange_descriptors(fds, 4) && (!launch->root || enter_root(launch)) &&
        (!launch->folder || chdir(launch->folder) == 0) && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0) {
        *started_at = clock_now();
        execv(launch->words.items[0], launch->words.items);
    }
    perror(launch->words.items[0]);
    _exit(STATUS_FAILED);
}

bool process_start(struct process *process, const struct launch *launch, struct error *error)
{
    int in[2] = {-1, -1}, out[2] = {-1, -1};
    bool piped = pipe2(in, O_CLOEXEC) == 0 && pipe2(out, O_CLOEXEC) == 0;
    AUTO_CLOSE int its_input = in[0], its_output = out[1];
    *process = (struct process){
        .exit = -1, .input = in[1], .output = out[0], .errors = memfd_create("log", MFD_CLOEXEC)};
    if (!piped || process->errors < 0 || !descriptor_set_nonblocking(process->input) ||
        !descriptor_set_nonblocking(process->output) || (process->pid = fork()) < 0)
        return fail_errno(error, "cannot start %s", launch->words.items[0]);
    if (process->pid == 0)
        become(launch,
               (int[]){its_input, its_output, process->errors, launch->kept ? *launch->kept : -1});
    process->exit = (int)syscall(SYS_pidfd_open, process->pid, 0);
    return process->exit >= 0 || fail_errno(error, "cannot watch %s", launch->words.items[0]);
}

int64_t process_started_at(void)
{
    return *started_at;
}

bool process_blame(const struct process *process, struct error *error)
{
    char text[400];
    off_t size = lseek(process->errors, 0, SEEK_END);
    ssize_t got = pread(process->errors, text, sizeof text, MAX(0, size - (off_t)sizeof text));
    for (ssize_t i = 0; i < got; i++)
        if (text[i] == '\n')
            text[i] = ' ';
    while (got > 0 && text[got - 1] == ' ')
        got--;
    if (got > 0)
        error_append(error, ": %.*s", (int)got, text);
    return false;
}

bool process_finish(struct process *process, struct buffer *printed, struct error *error)
{
    int64_t deadline = clock_now() + PATIENCE;
    int status = 0;
    while (!read_to_end(process->output, BLOCK, printed))
        if (errno != EAGAIN)
            return fail_errno(error, "cannot read its output");
        else if (!await(process->output, POLLIN, deadline, false, error))
            return process_blame(process, error);
    if (!await(process->exit, POLLIN, deadline, false, error))
        return process_blame(process, error);
    waitpid(process->pid, &status, 0);
    process->pid = 0;
    if (WIFSIGNALED(status))
        error_set(error, "it was ended by signal %d", WTERMSIG(status));
    else if (status != 0)
        error_set(error, "it exited with status %d", WEXITSTATUS(status));
    return status == 0 || process_blame(process, error);
}

void process_end(struct process *process)
{
    child_end(&process->pid);
    descriptor_close(&process->exit);
    descriptor_close(&process->input);
    descriptor_close(&process->output);
    descriptor_close(&process->errors);
}

bool process_run(const struct launch *launch, struct buffer *printed, struct error *error)
{
    PROCESS(process);
    AUTO_BUFFER struct buffer dropped = {0};
    if (!process_start(&process, launch, error))
        return false;
    descriptor_close(&process.input);
    return process_finish(&process, printed ?: &dropped, error);
}
