/* Moves bytes from one descriptor to another, within an event loop. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/loop.h"
#include "lib/protocol/endpoint.h"

struct pump {
    struct endpoint from, to; /* owned; both are closed when either has ended */
    struct buffer pending;
};

static inline struct pump pump_open(struct endpoint from, struct endpoint to)
{
    return (struct pump){.from = from, .to = to};
}

static inline bool pump_done(const struct pump *pump)
{
    return pump->to.fd < 0;
}

void pump_watch(const struct pump *pump, struct turn *turn);
/* Returns true in the turn in which it ends. */
bool pump_advance(struct pump *pump, const struct turn *turn);
void pump_close(struct pump *pump);
