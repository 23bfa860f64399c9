/* The monitor's word to the supervisor. */
#pragma once

#include "lib/protocol/machine.h"

void report_send(const struct monitor_report *report);
/* Reports, and ends the process with all its threads. */
_Noreturn void report_end(enum monitor_event event, uint32_t device, const char *text);
