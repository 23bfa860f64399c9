/* Where a sandbox's cgroup may be made.
 *
 * A cgroup that has processes cannot hand controllers down, unless it is the root. So a sandbox's
 * goes beside the caller's, where all limits from further up still hold. Those of the caller's own
 * would not, so a caller that has any keeps its sandboxes with it. No cgroup but the new one is
 * ever changed. */
#pragma once

#include "lib/base/error.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

/* Whether CGROUP_ROOT is a cgroup v2 tree. */
bool cgroup_root_is_v2(void);
/* A new string: the folder to make it in. NULL if there is none, with the cause and the remedy. */
char *cgroup_site_find(struct error *why_not);
