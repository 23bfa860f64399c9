#include "init/container.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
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

static struct container {
    uint32_t job;
    int cgroup;
    int first_process; /* a pidfd */
    int mounts;        /* its namespace */
} * containers, *own;
static size_t container_count;
static int last_mounts = -1; /* of the one that ended last */
static int report = -1;

static struct container *find(uint32_t job)
{
    for (size_t i = 0; i < container_count; i++)
        if (containers[i].job == job)
            return &containers[i];
    errno = ESRCH;
    return NULL;
}

int container_cgroup(struct cursor body)
{
    const struct container *container = find(cursor_u32(&body));
    return container ? container->cgroup : -1;
}

pid_t container_fork(const struct exec_request *request, int cgroup, int report_pipe)
{
    struct cursor body = request->container;
    uint32_t job = cursor_u32(&body);
    report = report_pipe;
    if (request->role != CONTAINER_FIRST)
        return (own = find(job)) ? cgroup_fork_among(cgroup, own->first_process) : -1;
    own = ARRAY_PUSH(containers, container_count);
    *own = (struct container){job, fcntl(cgroup, F_DUPFD_CLOEXEC, 0), -1, -1};
    pid_t pid = cgroup_fork(cgroup, CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWCGROUP);
    if (pid > 0) {
        AUTO_FREE char *path = heap_format("/proc/%d/ns/mnt", pid);
        own->first_process = process_open(pid);
        own->mounts = open(path, O_RDONLY | O_CLOEXEC);
    }
    return pid;
}

void container_ended(uint32_t job)
{
    struct container *container = find(job);
    if (!container)
        return;
    descriptor_close(&last_mounts);
    last_mounts = container->mounts;
    close(container->cgroup);
    close(container->first_process);
    *container = containers[--container_count];
}

bool container_enter_last(void)
{
    return last_mounts < 0 || setns(last_mounts, CLONE_NEWNS) == 0;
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

static bool enter(const struct exec_request *request, struct cursor *filter, struct error *error)
{
    static struct credentials credentials;
    struct cursor body = request->container;
    cursor_u32(&body);
    if (!credentials_decode(&body, &credentials))
        return fail(error, "the request is malformed");
    *filter = cursor_part(&body, cursor_u64(&body));
    /* Installing the filter takes that, or else no_new_privs. The program does not inherit it. */
    uint64_t for_filter =
        filter->left && !credentials.no_new_privileges ? UINT64_C(1) << CAP_SYS_ADMIN : 0;
    credentials.capabilities[CAPABILITIES_EFFECTIVE] |= for_filter;
    credentials.capabilities[CAPABILITIES_PERMITTED] |= for_filter;
    /* The container's own /proc need not be writable. */
    if (!credentials_apply_limits(&credentials, error))
        return false;
    umask(0);
    if (request->role == CONTAINER_FIRST) {
        if (!steps_take(body, own->cgroup, error))
            return false;
    } else if (setns(own->first_process, CLONE_NEWNS | CLONE_NEWCGROUP) < 0) {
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
    struct cursor filter = {0};
    AUTO_FREE char *program = enter(request, &filter, &failure->reason)
                                  ? find_program(request->arguments.items[0], failure)
                                  : NULL;
    if (!program)
        return;
    say_ready(request->role == CONTAINER_FIRST);
    struct sock_fprog code = {(unsigned short)(filter.left / sizeof *code.filter),
                              (void *)filter.bytes};
    if (code.len && syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &code) < 0) {
        error_set_errno(&failure->reason, "cannot apply the seccomp profile");
        return;
    }
    execv(program, request->arguments.items);
    command_explain_failure(program, failure);
}
