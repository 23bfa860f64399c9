#pragma once

#include <stddef.h>

#include "host/launch/group.h"
#include "host/launch/lasting.h"
#include "host/launch/options.h"

/* Starts a group that has been arranged, and prints its members' names. Either all of them start,
 * or none is left. `starts` has each one's options. Adds to `launches`, and returns the exit
 * status. */
int launch_members(struct group *group, const struct start_options *starts, struct launch *launches,
                   size_t *count);
