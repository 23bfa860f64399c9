#include "jailed/dial/report.h"

#include <string.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/jail/helper.h"

static uint64_t issued, logged;

void report(const struct gateway_event *event)
{
    size_t size = offsetof(struct gateway_event, text) + strlen(event->text) + 1;
    if (!write_all(HELPER_FD_CONTROL, event, size))
        _exit(0);
}

uint64_t report_ticketed(struct gateway_event *event)
{
    event->ticket = ++issued;
    report(event);
    return issued;
}

uint64_t report_set_logged(uint64_t ticket)
{
    uint64_t before = logged;
    if (ticket > logged && ticket <= issued)
        logged = ticket;
    return before;
}

bool report_is_logged(uint64_t ticket)
{
    return ticket <= logged;
}
