#include "host/sandbox/copier.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "host/sandbox/scratch_disk.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/jail/spawn.h"

/* A patch is worked out only once all of the tree has come. */
enum { REPORT_MILLISECONDS_MAX = 600000, AFTER_A_SIGNAL_MILLISECONDS = 2000 };

void copier_keep_programs(void)
{
    helper_keep_program("cordon-copyout");
    helper_keep_program("cordon-patch");
    helper_keep_program("cordon-land");
}

int copier_start(struct helper *copier, const struct copier_plan *plan, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0) {
        error_set_errno(error, "cannot prepare the copy");
        return -1;
    }
    AUTO_CLOSE int tree = ends[0];
    AUTO_CLOSE int writer = ends[1];
    bool is_patch = plan->input_disk >= 0 || plan->job.is_of_image;
    AUTO_CLOSE int spool = is_patch ? scratch_file_make(error) : -1;
    if (is_patch && spool < 0)
        return -1;
    const int fds[] = {tree, plan->target, plan->input_disk, plan->extents, spool};
    const char *program = is_patch ? "cordon-patch" : "cordon-copyout";
    struct helper_spec spec = {program,          plan->waivers, &plan->job,
                               sizeof plan->job, fds,           .fd_count = COUNT_OF(fds)};
    return helper_start(copier, &spec, error) ? descriptor_take(&writer) : -1;
}

bool copier_finish(struct helper *copier, struct copyout_report *report)
{
    AUTO_CLOSE int stops = signals_open((const int[]){SIGINT, SIGTERM, SIGHUP, 0});
    struct pollfd watched[] = {{copier->control, POLLIN, 0}, {stops, POLLIN, 0}};
    bool reported = poll(watched, COUNT_OF(watched), REPORT_MILLISECONDS_MAX) > 0 &&
                    poll(watched, 1, AFTER_A_SIGNAL_MILLISECONDS) > 0 &&
                    recv(watched->fd, report, sizeof *report, MSG_DONTWAIT) == sizeof *report;
    int status = helper_end(copier);
    report->error.message[sizeof report->error.message - 1] = '\0';
    report->digest.hex[sizeof report->digest.hex - 1] = '\0';
    if (!reported) {
        *report = (struct copyout_report){0};
        helper_explain_death(copier, status, &report->error);
    }
    return reported;
}

bool copier_land(struct waivers waivers, const struct landing *landing,
                 const struct staging *staging, struct error *error)
{
    AUTO_HELPER struct helper lander = NO_HELPER;
    struct landing_job job = {*landing, geteuid() == 0};
    const int fds[] = {staging->beside};
    struct helper_spec spec = {"cordon-land", waivers,       &job, sizeof job,
                               fds,           COUNT_OF(fds), NULL, job.is_root};
    return helper_start(&lander, &spec, error) && helper_hear_verdict(&lander, error);
}
