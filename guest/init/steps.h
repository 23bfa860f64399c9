#pragma once

#include "lib/base/cursor.h"

/* Makes a container's files, mounts and settings, in a mount namespace that is its own. */
bool steps_take(struct cursor steps, int cgroup, struct error *error);
