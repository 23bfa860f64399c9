#include "lib/jail/cgroup_site.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/jail/clone.h"

#define IN_A_SCOPE "run Cordon under `systemd-run --user --scope`"

enum { FILE_MAX = 1 << 20 };

/* How each file starts in a cgroup with no limit. A controller that is off has no files. */
static const struct {
    const char *controller, *file, *unset;
} limits[] = {
    {"memory", "memory.max", "max"},      {"memory", "memory.high", "max"},
    {"memory", "memory.swap.max", "max"}, {"cpu", "cpu.max", "max"},
    {"cpu", "cpu.weight", "100\n"},       {"cpuset", "cpuset.cpus", "\n"},
    {"cpuset", "cpuset.mems", "\n"},      {"io", "io.max", ""},
    {"io", "io.weight", "default 100\n"},
};

/* systemd gives every unit a high limit, which nobody chose. Each sandbox's supervisor stays under
 * it, so it still bounds how many sandboxes there are. */
static bool has_few_threads(int cgroup)
{
    enum { SYSTEMDS_LEAST = 1000 };
    AUTO_BUFFER struct buffer text = {0};
    if (!read_file(cgroup, "pids.max", FILE_MAX, &text))
        return errno != ENOENT;
    return strcmp(buffer_text(&text), "max\n") != 0 &&
           strtoull(buffer_text(&text), NULL, 10) < SYSTEMDS_LEAST;
}

/* NULL if it has none. */
static const char *first_limit_of(int cgroup)
{
    AUTO_BUFFER struct buffer controllers = {0};
    if (!read_file(cgroup, "cgroup.controllers", FILE_MAX, &controllers))
        return "cgroup.controllers";
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        AUTO_BUFFER struct buffer text = {0};
        const char *unset = limits[i].unset;
        if (!strstr(buffer_text(&controllers), limits[i].controller))
            continue;
        if (read_file(cgroup, limits[i].file, FILE_MAX, &text)
                ? strncmp(buffer_text(&text), unset, strlen(unset) ?: 1) != 0
                : errno != ENOENT)
            return limits[i].file;
    }
    return has_few_threads(cgroup) ? "pids.max" : NULL;
}

/* As systemd's IPAddressDeny= sets. Only root may ask; a user's own manager can set none. */
static bool has_network_filter(int cgroup)
{
    static const enum bpf_attach_type hooks[] = {
        BPF_CGROUP_INET_INGRESS,  BPF_CGROUP_INET_EGRESS,   BPF_CGROUP_INET_SOCK_CREATE,
        BPF_CGROUP_INET4_CONNECT, BPF_CGROUP_INET6_CONNECT, BPF_CGROUP_SOCK_OPS};
    for (size_t i = 0; i < COUNT_OF(hooks); i++) {
        union bpf_attr ask;
        memset(&ask, 0, sizeof ask);
        ask.query.target_fd = (uint32_t)cgroup;
        ask.query.attach_type = hooks[i];
        if (syscall(SYS_bpf, BPF_PROG_QUERY, &ask, sizeof ask) == 0 && ask.query.prog_cnt > 0)
            return true;
    }
    return false;
}

/* In a cgroup namespace, the path may be from another root than the mount's. */
static bool holds_us(int cgroup)
{
    AUTO_BUFFER struct buffer members = {0};
    AUTO_FREE char *line = heap_format("\n%d\n", getpid());
    buffer_add_text(&members, "\n");
    return read_file(cgroup, "cgroup.procs", FILE_MAX, &members) &&
           strstr(buffer_text(&members), line);
}

static char *own_folder(void)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, "\n");
    const char *line = read_file(AT_FDCWD, "/proc/self/cgroup", FILE_MAX, &text)
                           ? strstr(buffer_text(&text), "\n0::/")
                           : NULL;
    if (!line)
        return NULL;
    line += strlen("\n0::");
    AUTO_FREE char *path = heap_format(CGROUP_ROOT "%.*s", (int)strcspn(line, "\n"), line);
    return path_clean(path);
}

static bool may_leave(int own, struct error *why_not)
{
    const char *limit = first_limit_of(own);
    if (limit)
        return fail(why_not,
                    "the caller's cgroup sets %s, and sandboxes stay under that; for caps of their "
                    "own, " IN_A_SCOPE,
                    limit);
    return !has_network_filter(own) ||
           fail(why_not, "the caller's cgroup filters the network, and sandboxes stay under that");
}

static bool check_site(const char *own_path, const char *site, struct error *why_not)
{
    AUTO_CLOSE int own = open(own_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FREE char *members = path_join(site, "cgroup.procs");
    if (!path_within(own_path, CGROUP_ROOT) || own < 0 || !holds_us(own))
        return fail(why_not, "the caller's cgroup is not in a cgroup v2 tree at " CGROUP_ROOT);
    if (access(members, W_OK) < 0)
        return fail(why_not, "%s is not delegated to you; " IN_A_SCOPE, site);
    if (!clone_takes_cgroup())
        return fail(why_not, "clone3 cannot start a process in a cgroup; that needs Linux 5.7, and "
                             "in a container a seccomp profile that allows it");
    return strcmp(own_path, site) == 0 || may_leave(own, why_not);
}

bool cgroup_root_is_v2(void)
{
    struct statfs system;
    return statfs(CGROUP_ROOT, &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC;
}

char *cgroup_site_find(struct error *why_not)
{
    AUTO_FREE char *own = cgroup_root_is_v2() ? own_folder() : NULL;
    if (!own) {
        error_set(why_not, "this host has no cgroup v2 at " CGROUP_ROOT);
        return NULL;
    }
    AUTO_FREE char *site = strcmp(own, CGROUP_ROOT) == 0 ? heap_string(own) : path_parent(own);
    return check_site(own, site, why_not) ? heap_string(site) : NULL;
}
