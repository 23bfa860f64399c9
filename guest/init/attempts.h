/* Notices attempts to connect in a guest that has no network device, without changing how they
 * fail.
 *
 * A resolver with no server asks the loopback, whose refusal quotes the query, and so the name. An
 * address has no route, which the kernel only counts: that is read when a process ends. */
#pragma once

#include "lib/protocol/channel.h"

/* Whatever cannot be had here is only not reported. */
void attempts_prepare(void);
/* For a guest whose gateway sees them. */
void attempts_give_up(void);
void attempts_watch(struct turn *turn);
void attempts_report(struct channel *channel, const struct turn *turn, bool process_ended);
