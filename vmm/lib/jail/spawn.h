/* Starting a helper. The supervisor makes its namespaces and hands it open descriptors and a job;
 * the helper then confines itself (jail.h) before it reads an untrusted byte. */
#pragma once

#include <sys/types.h>

#include "lib/jail/cgroup.h"
#include "lib/jail/helper.h"

struct helper_spec {
    const char *program; /* the name of a built-in program */
    struct waivers waivers;
    const void *job;
    size_t job_size;
    const int *fds; /* descriptors 4 and up; -1 leaves one closed */
    size_t fd_count;
    const struct cgroup *cgroup; /* NULL for the caller's */
    bool acts_as_root;           /* on files; only if the caller is root */
};

/* Linux shows nobody whether another process is under Landlock. So each helper that is started
 * after this call tries what Landlock should refuse, as it enters its jail, and tells the result.
 */
void helpers_ask_for_testimony(void);

/* Opens a helper's program now for its later starts, so that an upgrade in between changes nothing.
 */
void helper_keep_program(const char *program);

/* The helper dies with the calling thread. */
bool helper_start(struct helper *helper, const struct helper_spec *spec, struct error *error);
/* The same for the one helper that stays in the host's network namespace. */
bool helper_start_on_network(struct helper *helper, const struct helper_spec *spec,
                             struct error *error);
