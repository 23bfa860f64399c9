#include "lib/jail/helper.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/passing.h"
#include "lib/base/tool.h"

enum { LOADER_FAILED = 127 };

int helper_end(struct helper *helper)
{
    int status = child_end(&helper->pid);
    descriptor_close(&helper->control);
    descriptor_close(&helper->testimony);
    return status;
}

void helper_explain_death(const struct helper *helper, int status, struct error *error)
{
    const char *program = helper->program;
    if (WIFEXITED(status) && WEXITSTATUS(status) == LOADER_FAILED)
        error_set(error,
                  "%s could not load its libraries; install any that `ldd` says it lacks, or free "
                  "some memory",
                  program);
    else if (!WIFSIGNALED(status))
        error_set(error, "%s exited with status %d and no report", program, WEXITSTATUS(status));
    else if (WTERMSIG(status) == SIGSYS)
        error_set(error, "%s made a system call that its jail forbids, and was killed", program);
    else
        error_set(error, "%s was ended by signal %d (%s)", program, WTERMSIG(status),
                  strsignal(WTERMSIG(status)));
}

bool helper_await(const struct helper *helper, int64_t limit, struct error *error)
{
    enum { LOOK_UP_MILLISECONDS = 50 };
    struct pollfd control = {.fd = helper->control, .events = POLLIN};
    for (int64_t deadline = deadline_after(limit); !signals_pending_stop();) {
        if (poll(&control, 1, LOOK_UP_MILLISECONDS) > 0)
            return true;
        if (clock_now() >= deadline)
            return fail(error, "%s did not answer within %d seconds", helper->program,
                        (int)(limit / SECOND));
    }
    return fail(error, "interrupted");
}

bool helper_hear(struct helper *helper, void *message, size_t size, struct error *error)
{
    if (TEMP_FAILURE_RETRY(recv(helper->control, message, size, 0)) == (ssize_t)size)
        return true;
    helper_explain_death(helper, helper_end(helper), error);
    return false;
}

bool helper_hear_verdict(struct helper *helper, struct error *error)
{
    struct error verdict;
    return helper_hear(helper, &verdict, sizeof verdict, error) &&
           (!*verdict.message || fail(error, "%.*s", (int)sizeof verdict.message, verdict.message));
}

/* If it has died, the next message that is awaited says how. */
bool helper_lend(const struct helper *helper, int file, struct error *error)
{
    AUTO_CLOSE int lent = file;
    return lent >= 0 &&
           (passing_send(helper->control, "", 1, &lent, 1) > 0 || errno == EPIPE ||
            errno == ECONNRESET || fail_errno(error, "cannot answer %s", helper->program));
}

bool helper_receive_job(void *job, size_t job_size, struct waivers *waivers, struct error *error)
{
    char excess;
    struct iovec message[] = {{waivers, sizeof *waivers}, {job, job_size}, {&excess, 1}};
    ssize_t size = readv(HELPER_FD_CONTROL, message, COUNT_OF(message));
    if (size < 0)
        fputs("This program is a part of Cordon, and is started by `cordon`.\n", stderr);
    if (size != (ssize_t)(sizeof *waivers + job_size))
        return fail(error, "Cordon's programs are from different builds; run `make`");
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return true;
}

int helper_take_loan(void)
{
    int file;
    passing_receive(HELPER_FD_CONTROL, &(char){0}, 1, &file, 1, &(int){0});
    return file;
}

void helper_give_verdict(bool went_well, const struct error *error)
{
    if (!write_all(HELPER_FD_CONTROL, went_well ? &(struct error){""} : error, sizeof *error) ||
        !went_well)
        _exit(1);
}

bool jail_lacks_namespaces(const char *verb, struct error *error)
{
    error_set_errno(error, "cannot %s the jail's namespaces", verb);
    return fail_remedy(
        error, "allow user namespaces (on Ubuntu, run `allow-namespaces` from the folder of "
               "Cordon's programs; elsewhere see sysctl user.max_user_namespaces, or a "
               "container's seccomp profile), or have the operator put `waive = namespaces` under "
               "[host] in "
               "/etc/cordon/ceiling.ini");
}
