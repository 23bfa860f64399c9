#include "lib/jail/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/places.h"
#include "lib/base/status.h"
#include "lib/base/tool.h"
#include "lib/jail/clone.h"

enum {
    FDS_MAX = 80,
    NAMESPACES =
        CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP,
};

static bool testimony_wanted;

void helpers_ask_for_testimony(void)
{
    testimony_wanted = true;
}

static struct kept_program {
    const char *name;
    int fd;
} * kept_programs;
static size_t kept_count;

static int open_program(const char *name)
{
    AUTO_FREE char *path = place_of_builtin(name);
    for (size_t i = 0; i < kept_count; i++)
        if (strcmp(kept_programs[i].name, name) == 0)
            return descriptor_copy_above(kept_programs[i].fd, 0);
    return open(path, O_PATH | O_CLOEXEC);
}

void helper_keep_program(const char *program)
{
    int fd = open_program(program);
    if (fd >= 0)
        *ARRAY_PUSH(kept_programs, kept_count) = (struct kept_program){program, fd};
}

/* The child runs in our memory until it executes the helper, and leaves any failure in here. */
struct launch {
    const char *name;
    int program;
    int cgroup;
    int fds[FDS_MAX];
    size_t fd_count;
    int namespaces;
    char uid_map[32];
    char gid_map[32];
    enum { LAUNCHED, NO_NAMESPACES, NOT_EXECUTED } result;
    int cause;
};

/* As root of its own user namespace, the helper keeps across exec what it needs to empty its root.
 */
static bool map_ids(const struct launch *launch)
{
    return write_setting(AT_FDCWD, "/proc/self/setgroups", "deny") &&
           write_setting(AT_FDCWD, "/proc/self/uid_map", launch->uid_map) &&
           write_setting(AT_FDCWD, "/proc/self/gid_map", launch->gid_map);
}

static int become_helper(void *argument)
{
    struct launch *launch = argument;
    if (launch->namespaces & CLONE_NEWUSER && !map_ids(launch)) {
        launch->result = NO_NAMESPACES;
    } else {
        setsid();
        signals_reset();
        int program = descriptor_copy_above(launch->program, launch->fd_count);
        if (program >= 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
            arrange_descriptors(launch->fds, launch->fd_count))
            fexecve(program, (char *[]){(char *)launch->name, NULL},
                    (char *[]){testimony_wanted ? HELPER_TESTIFIES "=1" : NULL, NULL});
        launch->result = NOT_EXECUTED;
    }
    launch->cause = errno;
    _exit(STATUS_FAILED);
}

/* A process that holds secrets is not dumpable, and so its child could not write its own maps. It
 * is for this moment, in which it takes no signal that would dump it. */
static pid_t clone_as_dumpable(struct launch *launch)
{
    sigset_t all, before;
    if (prctl(PR_GET_DUMPABLE) != 0 || geteuid() == 0)
        return clone_and_wait(become_helper, launch, launch->namespaces, launch->cgroup);
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    prctl(PR_SET_DUMPABLE, 1);
    pid_t pid = clone_and_wait(become_helper, launch, launch->namespaces, launch->cgroup);
    prctl(PR_SET_DUMPABLE, 0);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return pid;
}

static pid_t try_launch(struct launch *launch, int namespaces)
{
    launch->namespaces = namespaces;
    launch->result = LAUNCHED;
    pid_t pid = clone_as_dumpable(launch);
    if (pid < 0) {
        launch->cause = errno;
        launch->result =
            namespaces && errno != EAGAIN && errno != ENOMEM ? NO_NAMESPACES : NOT_EXECUTED;
    } else if (launch->result != LAUNCHED) {
        child_end(&pid);
    }
    return pid;
}

static bool start_in(int namespaces, struct helper *helper, const struct helper_spec *spec,
                     struct error *error)
{
    AUTO_FREE char *path = place_of_builtin(spec->program);
    AUTO_CLOSE int program = open_program(spec->program);
    if (program < 0) {
        error_set_errno(error, "cannot open %s", path);
        return fail_remedy(error, "run `make` to build it");
    }
    int pair[2];
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(error, "cannot prepare %s", spec->program);
    AUTO_CLOSE int ours = pair[0];
    AUTO_CLOSE int theirs = pair[1];
    struct iovec message[] = {{(void *)&spec->waivers, sizeof spec->waivers},
                              {(void *)spec->job, spec->job_size}};
    int ends[] = {-1, -1};
    if (writev(ours, message, COUNT_OF(message)) < 0 ||
        (testimony_wanted && pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0))
        return fail_errno(error, "cannot prepare %s", spec->program);
    AUTO_CLOSE int testimony = ends[0];
    AUTO_CLOSE int witness = ends[1];

    struct launch launch = {.name = spec->program,
                            .program = program,
                            .cgroup = spec->cgroup ? spec->cgroup->fd : -1,
                            .fds = {null, witness >= 0 ? witness : null, null, theirs}};
    launch.fd_count = HELPER_FD_CONTROL + 1 + spec->fd_count;
    INVARIANT(launch.fd_count <= FDS_MAX);
    memcpy(launch.fds + HELPER_FD_CONTROL + 1, spec->fds, spec->fd_count * sizeof(int));
    snprintf(launch.uid_map, sizeof launch.uid_map, "0 %u 1", geteuid());
    snprintf(launch.gid_map, sizeof launch.gid_map, "0 %u 1", getegid());

    /* Root needs no user namespace to make the others, and has no rights over others' files in one.
     */
    int first = namespaces | (spec->acts_as_root ? 0 : CLONE_NEWUSER);
    pid_t pid = try_launch(&launch, spec->waivers.namespaces ? 0 : first);
    if (launch.result == NO_NAMESPACES && geteuid() == 0)
        pid = try_launch(&launch, first ^ CLONE_NEWUSER);
    errno = launch.cause;
    if (launch.result == NO_NAMESPACES)
        return jail_lacks_namespaces("make", error);
    if (launch.result == NOT_EXECUTED)
        return fail_errno(error, "cannot start %s", path);
    *helper = (struct helper){spec->program, pid, descriptor_take(&ours),
                              descriptor_take(&testimony), spec->cgroup};
    return true;
}

bool helper_start(struct helper *helper, const struct helper_spec *spec, struct error *error)
{
    return start_in(NAMESPACES, helper, spec, error);
}

bool helper_start_on_network(struct helper *helper, const struct helper_spec *spec,
                             struct error *error)
{
    return start_in(NAMESPACES & ~CLONE_NEWNET, helper, spec, error);
}
