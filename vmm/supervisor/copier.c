#include "supervisor/copier.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/descriptor.h"

enum { REPORT_MILLISECONDS_MAX = 60000 };

int copier_start(struct copier *copier, const struct copier_plan *plan, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0) {
        error_set_errno(error, "cannot prepare the copy");
        return -1;
    }
    AUTO_CLOSE int tree = ends[0];
    AUTO_CLOSE int writer = ends[1];
    const int fds[] = {tree, plan->target, plan->input_disk, plan->extents};
    copier->program = plan->input_disk >= 0 ? "cordon-patch" : "cordon-copyout";
    struct helper_spec spec = {copier->program, plan->waivers, &plan->job, sizeof plan->job, fds,
                               COUNT_OF(fds),   NULL};
    return helper_start(&copier->helper, &spec, error) ? descriptor_take(&writer) : -1;
}

bool copier_finish(struct copier *copier, struct copyout_report *report)
{
    struct pollfd control = {.fd = copier->helper.control, .events = POLLIN};
    bool reported = poll(&control, 1, REPORT_MILLISECONDS_MAX) > 0 &&
                    recv(control.fd, report, sizeof *report, MSG_DONTWAIT) == sizeof *report;
    int status = helper_end(&copier->helper);
    report->error.message[sizeof report->error.message - 1] = '\0';
    report->first_skipped[sizeof report->first_skipped - 1] = '\0';
    report->digest.hex[sizeof report->digest.hex - 1] = '\0';
    if (!reported) {
        *report = (struct copyout_report){0};
        helper_explain_death(copier->program, status, &report->error);
    }
    return reported;
}
