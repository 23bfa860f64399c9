#include "jailed/monitor/report.h"

#include <stdio.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/jail/helper.h"

void report_send(const struct monitor_report *report)
{
    write_all(HELPER_FD_CONTROL, report, sizeof *report);
}

void report_end(enum monitor_event event, uint32_t device, const char *text)
{
    struct monitor_report report = {.event = event, .device = device};
    snprintf(report.text, sizeof report.text, "%s", text);
    report_send(&report);
    _exit(1);
}
