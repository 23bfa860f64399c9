/* The one place that says why a sandbox ended. */
#pragma once

#include "host/sandbox/outcome.h"

struct ending {
    bool is_due;
    bool is_forced; /* nothing may go on: no traffic, no held read, no command */
    struct outcome outcome;
};

/* The first outcome stands, except that an orderly one gives way to any other: a task cannot hide a
 * failure behind an exit that it reports just before. Returns whether this one was taken. */
bool ending_offer(struct ending *ending, struct outcome outcome);
/* The same, for what the sandbox cannot go on after. */
void ending_force(struct ending *ending, struct outcome outcome);
/* Likewise, whatever was said before. */
void ending_overrule(struct ending *ending, struct outcome outcome);
