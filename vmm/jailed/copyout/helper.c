#include "jailed/copyout/helper.h"

#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/jail/jail.h"

void copyout_run(const struct sock_fprog *filter, int writable_folder,
                 bool (*copy)(const struct copyout_job *, struct copyout_report *))
{
    static struct copyout_report report;
    struct copyout_job job;
    struct waivers waivers;
    report.complete =
        helper_receive_job(&job, sizeof job, &waivers, &report.error) &&
        jail_enter(waivers, (struct rights){MAY_WRITE, writable_folder, .derived = -1},
                   &report.error) &&
        jail_seal(filter, &report.error) && copy(&job, &report);
    _exit(write_all(HELPER_FD_CONTROL, &report, sizeof report) ? 0 : 1);
}
