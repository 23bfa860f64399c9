/* A bundle's resources: the size of the machine, the container's cgroup in the guest, and the
 * cgroup on the host in which an engine looks for it. */
#pragma once

#include "host/container/plan.h"

bool resources_plan(struct plan *plan, struct error *error);

/* The host cgroup's folder. NULL if the bundle names none, or this user can have none. */
char *resources_cgroup_path(const json_t *config, bool systemd_names);
bool resources_make_cgroup(const json_t *config, const char *path, struct error *error);
/* Moves this process there. `path` may be NULL. */
bool resources_join_cgroup(const char *path, struct error *error);
/* Has the kernel kill this process, if it is the last in the cgroup. That is how engines learn that
 * a container ran out of memory. */
struct exhaustion {
    int cgroup, process; /* opened before this process leaves the host's root */
};
struct exhaustion resources_prepare_exhaustion(const char *path);
void resources_exhaust_cgroup(struct exhaustion way);
