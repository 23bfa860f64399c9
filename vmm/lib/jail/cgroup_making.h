#pragma once

#include "lib/base/error.h"
#include "lib/jail/cgroup.h"

/* On failure no cap holds, and nothing was made. */
bool cgroup_create(struct cgroup *cgroup, struct caps wanted, struct error *why_not);
/* Removes all that were left, wherever the caller may. */
void cgroups_prune(void);
