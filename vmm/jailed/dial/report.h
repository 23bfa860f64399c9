/* Events for the supervisor, and how far it has logged them. */
#pragma once

#include "lib/protocol/gateway.h"

/* Blocks until it is sent. If the supervisor has gone, the process ends. */
void report(const struct gateway_event *event);
/* Sends it with a new ticket, and returns that. */
uint64_t report_ticketed(struct gateway_event *event);
/* Returns how far they were logged before. */
uint64_t report_set_logged(uint64_t ticket);
bool report_is_logged(uint64_t ticket);
