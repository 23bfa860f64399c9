/* What start, restore and fork do with --attach, once their sandboxes are ready. */
#pragma once

#include "host/launch/lasting.h"

/* Waits until each has ended or is let go, or stdin ends, or a signal comes; then ends the rest.
 * With a `status` other than 0 it ends them at once. Returns the status to exit with. It first
 * closes the files of `snapshot`, if there is one, which would otherwise take room all along. */
int attach(struct launch *launches, size_t count, struct snapshot *snapshot, int status);
