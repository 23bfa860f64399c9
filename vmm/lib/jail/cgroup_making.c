#include "lib/jail/cgroup_making.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/jail/cgroup_site.h"

#define PREFIX "cordon-sandbox-"

static int open_folder(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* The kernel refuses to remove one that still has a process. */
static void sweep(int parent, const char *path, unsigned depth)
{
    AUTO_CLOSE int folder = open_folder(parent, path);
    AUTO_STRINGS struct string_list names = {0};
    if (folder < 0 || !list_folder(folder, &names))
        return;
    for (size_t i = 0; i < names.count; i++) {
        if (strncmp(names.items[i], PREFIX, strlen(PREFIX)) == 0) {
            AUTO_CLOSE int left = open_folder(folder, names.items[i]);
            if (flock(left, LOCK_EX | LOCK_NB) == 0)
                unlinkat(folder, names.items[i], AT_REMOVEDIR);
        } else if (depth > 0) {
            sweep(folder, names.items[i], depth - 1);
        }
    }
}

void cgroups_prune(void)
{
    enum { DEPTH_MAX = 16 };
    if (cgroup_root_is_v2())
        sweep(AT_FDCWD, CGROUP_ROOT, DEPTH_MAX);
}

/* Another's sweep may take it between its making and its locking. */
static bool make_locked(struct cgroup *cgroup, const char *site)
{
    enum { TRIES = 16 };
    for (int try = 0; try < TRIES; try++) {
        uint64_t name;
        INVARIANT(getrandom(&name, sizeof name, 0) == sizeof name);
        AUTO_FREE char *path = heap_format("%s/" PREFIX "%016" PRIx64, site, name);
        if (mkdir(path, 0700) < 0)
            return false;
        AUTO_CLOSE int fd = open_folder(AT_FDCWD, path);
        if (flock(fd, LOCK_EX | LOCK_NB) == 0 && access(path, F_OK) == 0) {
            *cgroup = (struct cgroup){.fd = descriptor_take(&fd), .path = heap_string(path)};
            return true;
        }
        rmdir(path);
    }
    return false;
}

static bool set(const struct cgroup *cgroup, const char *file, uint64_t value)
{
    AUTO_FREE char *text = heap_format("%" PRIu64, value);
    return write_setting(cgroup->fd, file, text);
}

static bool set_caps(struct cgroup *cgroup, struct caps wanted)
{
    enum { DEFAULT_PERIOD = 100000 };
    struct caps *held = &cgroup->caps;
    held->memory = set(cgroup, "memory.max", wanted.memory) ? wanted.memory : 0;
    set(cgroup, "memory.swap.max", wanted.memory);
    held->cpus = set(cgroup, "cpu.max", (uint64_t)wanted.cpus * DEFAULT_PERIOD) ? wanted.cpus : 0;
    held->threads = set(cgroup, "pids.max", wanted.threads) ? wanted.threads : 0;
    return held->memory || held->cpus || held->threads;
}

bool cgroup_create(struct cgroup *cgroup, struct caps wanted, struct error *why_not)
{
    AUTO_FREE char *site = cgroup_site_find(why_not);
    if (!site)
        return false;
    sweep(AT_FDCWD, site, 0);
    if (!make_locked(cgroup, site))
        return fail_errno(why_not, "cannot make a cgroup in %s", site);
    if (set_caps(cgroup, wanted))
        return true;
    cgroup_remove(cgroup);
    return fail(
        why_not,
        "%s hands down none of cpu, memory and pids; add them to its cgroup.subtree_control", site);
}
