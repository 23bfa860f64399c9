#include "init/container.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "init/account.h"
#include "init/cgroup.h"
#include "init/credentials.h"
#include "init/execution.h"
#include "init/steps.h"
#include "init/trust_variables.h"
#include "lib/base/descriptor.h"
#include "lib/base/linux_calls.h"
#include "lib/base/path.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static int own_cgroup = -1;
static int first_process = -1; /* a pidfd */
static int report = -1;

int container_cgroup(void)
{
    return own_cgroup;
}

static pid_t fork_first(int cgroup)
{
    errno = EEXIST;
    if (own_cgroup >= 0 || (own_cgroup = fcntl(cgroup, F_DUPFD_CLOEXEC, 0)) < 0)
        return -1;
    pid_t pid = cgroup_fork(cgroup, CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWCGROUP);
    if (pid > 0)
        first_process = process_open(pid);
    return pid;
}

pid_t container_fork(enum container_role role, int cgroup, int report_pipe)
{
    report = report_pipe;
    return role == CONTAINER_FIRST ? fork_first(cgroup) : cgroup_fork_among(cgroup, first_process);
}

static bool is_runnable(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return false;
    errno = EACCES;
    return S_ISREG(status.st_mode) && faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) == 0;
}

/* Engines choose between 126 and 127 by these words. */
static char *find_program(const char *name, struct job_result *failure)
{
    int cause = ENOENT;
    bool searches = !strchr(name, '/');
    AUTO_FREE char *folders = heap_string(searches ? getenv("PATH") ?: DEFAULT_PATH : "");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        char *path = path_join(folder, name);
        if (is_runnable(path))
            return path;
        cause = errno == EACCES && *name ? EACCES : cause;
        free(path);
    }
    failure->end = cause == ENOENT ? JOB_NOT_FOUND : JOB_CANNOT_EXECUTE;
    error_set(&failure->reason, "exec: \"%s\": %s", name,
              cause == EACCES ? "permission denied"
              : searches      ? "executable file not found in $PATH"
                              : "no such file or directory");
    return NULL;
}

static void set_environment(const struct string_list *environment, uint32_t uid)
{
    clearenv();
    for (size_t i = 0; i < environment->count; i++)
        putenv(environment->items[i]);
    trust_variables_set();
    if (*(getenv("HOME") ?: ""))
        return;
    struct account account;
    AUTO_FREE char *user = heap_format("%u:0", uid);
    setenv("HOME", account_find("/", user, &account, &(struct error){0}) ? account.home : "/",
           true);
}

static void say_ready(bool waits)
{
    sigset_t go;
    sigemptyset(&go);
    sigaddset(&go, SIGCONT);
    sigprocmask(SIG_BLOCK, &go, NULL);
    write_all(report, &(struct job_result){0}, sizeof(struct job_result));
    while (waits && sigwaitinfo(&go, NULL) < 0)
        ;
    sigprocmask(SIG_UNBLOCK, &go, NULL);
}

static bool enter(const struct exec_request *request, struct error *error)
{
    static struct credentials credentials;
    struct cursor body = request->container;
    if (!credentials_decode(&body, &credentials))
        return fail(error, "the request is malformed");
    /* The container's own /proc need not be writable. */
    if (!credentials_apply_limits(&credentials, error))
        return false;
    umask(0);
    if (request->role == CONTAINER_FIRST) {
        if (!steps_take(body, own_cgroup, error))
            return false;
    } else if (setns(first_process, CLONE_NEWNS | CLONE_NEWCGROUP) < 0) {
        return fail_errno(error, "cannot enter the container");
    }
    umask(request->umask);
    set_environment(&request->environment, credentials.uid);
    if (chdir(request->folder) < 0)
        return fail_errno(error, "cannot use %s as the working folder", request->folder);
    return command_own_streams(credentials.uid, error) && credentials_assume(&credentials, error);
}

void container_execute(const struct exec_request *request, struct job_result *failure)
{
    AUTO_FREE char *program = enter(request, &failure->reason)
                                  ? find_program(request->arguments.items[0], failure)
                                  : NULL;
    if (!program)
        return;
    say_ready(request->role == CONTAINER_FIRST);
    execv(program, request->arguments.items);
    command_explain_failure(program, failure);
}
