/* With --systemd-cgroup, a bundle names its cgroup as SLICE:PREFIX:NAME, and systemd makes it. */
#pragma once

#include "lib/base/error.h"

/* Has systemd, if it runs, put this process in that scope, and sets `*path` to the scope's folder.
 * The scope ends with its last process. */
bool scope_start(const char *named, char **path, struct error *error);
