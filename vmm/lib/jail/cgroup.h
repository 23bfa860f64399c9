/* The cgroup of one sandbox's helpers. Its supervisor keeps it locked, so one that is not locked
 * was left by a supervisor that was killed, and anybody may remove it. */
#pragma once

#include <stdint.h>

/* 0 for none. */
struct caps {
    uint64_t memory;
    uint32_t cpus;
    uint32_t threads;
};

struct cgroup {
    int fd; /* -1 if there is none */
    char *path;
    struct caps caps; /* those that hold, which are those whose controllers the host hands down */
};

#define NO_CGROUP ((struct cgroup){.fd = -1})

/* Once its processes have been waited for. */
void cgroup_remove(struct cgroup *cgroup);

enum shortage { SHORTAGE_NONE, SHORTAGE_AT_CAP, SHORTAGE_ON_HOST };

/* Whether the kernel has killed one of its processes for memory, and where that ran out. */
enum shortage cgroup_shortage(const struct cgroup *cgroup);
