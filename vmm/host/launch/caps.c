#include "host/launch/caps.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/formats/json.h"

/* The helpers' own memory, and room for the disks' pages on their way through the host's cache. */
#define WORKING_ROOM (256 * MIB)
/* Every connection at once, with every buffer full, the kernel's too. */
#define EGRESS_ROOM (3 * GIB)
/* What cordon-share knows of as many files as it may. */
#define SHARE_ROOM GIB
/* What waits for each of the most peers that a sandbox can have, in its gateway and the kernel. */
#define LINK_ROOM (GROUP_MEMBERS_MAX * (4 * MIB))

/* Devices, the gateway, and the kernel's workers for each disk's ring. */
enum { OTHER_THREADS = 128 };

/* There the writable disk, and what is read of a saved machine, can never be written out. */
static bool cache_is_in_memory(void)
{
    struct error ignored;
    struct statfs system = {0};
    AUTO_FREE char *path = place_of_cache(&ignored);
    while (path && statfs(path, &system) < 0 && path[1]) {
        AUTO_FREE char *missing = path;
        path = path_parent(missing);
    }
    return system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC;
}

struct caps caps_for_policy(const struct policy *policy)
{
    uint64_t held = policy->memory + (cache_is_in_memory() ? policy->memory + policy->disk : 0);
    /* The sixteenth is for the host's page tables and KVM's. */
    return (struct caps){
        .memory = held + held / 16 + WORKING_ROOM + (policy->network.rule_count ? EGRESS_ROOM : 0) +
                  (policy->network.link_count ? LINK_ROOM : 0) +
                  (policy->has_share_device ? SHARE_ROOM : 0),
        .cpus = policy->cpus + 1 + network_is_declared(&policy->network),
        .threads = policy->cpus + OTHER_THREADS,
    };
}

json_t *caps_json(const struct cgroup *cgroup, const struct error *why_not)
{
    return json_pack("{so so so so so}", "cgroup", json_text(cgroup->path), "memory",
                     json_limit(cgroup->caps.memory), "cpus", json_limit(cgroup->caps.cpus),
                     "threads", json_limit(cgroup->caps.threads), "reason",
                     json_text(cgroup->path ? NULL : why_not->message));
}
