#include "host/container/resources.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "host/container/config.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/jail/cgroup_site.h"

#define RESOURCE(config, path) config_number(config, "linux.resources." path)

/* The guest's kernel and agent need this much, and a sixteenth, beside the container. Sizes go in
 * steps, since each has a template of its own. */
#define GUEST_OVERHEAD (48 * MIB)
#define MEMORY_STEP (64 * MIB)

enum { DEFAULT_PERIOD = 100000 };

/* The curve of runc and crun, through each scale's least, default and most: 1,024 is 100. */
static int64_t weight_of(int64_t shares)
{
    enum { SHARES_MIN = 2, SHARES_MAX = 262144, WEIGHT_MAX = 10000 };
    if (shares <= SHARES_MIN || shares >= SHARES_MAX)
        return shares <= 0 ? 0 : shares <= SHARES_MIN ? 1 : WEIGHT_MAX;
    double bits = log2((double)shares);
    return (int64_t)ceil(pow(10, (bits * bits + 125 * bits - 126) / 612));
}

static int64_t period_of(const json_t *config)
{
    return RESOURCE(config, "cpu.period") ?: DEFAULT_PERIOD;
}

/* NULL if there is no quota. */
static char *cpu_max(const json_t *config)
{
    int64_t quota = RESOURCE(config, "cpu.quota");
    return quota > 0 ? heap_format("%" PRId64 " %" PRId64, quota, period_of(config)) : NULL;
}

static bool count_cpus(const char *list, uint64_t *count, struct error *error)
{
    for (const char *at = list; *at;) {
        char *end;
        uint64_t first = strtoull(at, &end, 10);
        uint64_t last = *end == '-' ? strtoull(end + 1, &end, 10) : first;
        if (*at < '0' || *at > '9' || last < first || last > UINT16_MAX || (*end && *end != ','))
            return fail(error, "`linux.resources.cpu.cpus` is malformed; write one like 0-3,6");
        *count += last - first + 1;
        at = end + (*end == ',');
    }
    return true;
}

/* containerd gives the sum of a pod's limits, if each of its containers has one. */
static int64_t pod_number(const struct plan *plan, const char *key)
{
    AUTO_FREE char *name = heap_format("io.kubernetes.cri.sandbox-%s", key);
    return strtoll(config_annotation(plan->pause, name) ?: "", NULL, 10);
}

static void widen_to_pod(const struct plan *plan, int64_t *memory, uint64_t *cpus)
{
    int64_t quota = pod_number(plan, "cpu-quota"), period = pod_number(plan, "cpu-period");
    *memory = MAX(*memory, pod_number(plan, "memory"));
    *cpus = MAX(*cpus,
                quota > 0 && period > 0 ? (uint64_t)((quota - 1) / period + 1) : plan->policy.cpus);
}

static bool size_machine(struct plan *plan, struct error *error)
{
    int64_t memory = RESOURCE(plan->config, "memory.limit");
    int64_t quota = RESOURCE(plan->config, "cpu.quota");
    uint64_t cpus = 0;
    if (!count_cpus(config_text(plan->config, "linux.resources.cpu.cpus"), &cpus, error))
        return false;
    if (quota > 0)
        cpus = MIN(cpus ?: UINT64_MAX, (uint64_t)((quota - 1) / period_of(plan->config) + 1));
    if (plan->pause)
        widen_to_pod(plan, &memory, &cpus);
    if (cpus)
        plan->policy.cpus = (uint32_t)MIN(cpus, MACHINE_CPUS_MAX);
    if (memory > 0) {
        uint64_t needed = (uint64_t)memory + (uint64_t)memory / 16 + GUEST_OVERHEAD;
        plan->policy.memory =
            MAX(MIN(roundup(needed, MEMORY_STEP), POLICY_MEMORY_MAX),
                plan->pause && pod_number(plan, "memory") <= 0 ? plan->policy.memory : 0);
    }
    return true;
}

static void set_in_guest(struct plan *plan, const char *file, const char *value)
{
    if (value)
        step_encode(&(struct step){.kind = STEP_CGROUP, .path = file, .text = value}, &plan->steps);
}

/* NULL for no limit. */
static char *limit_text(int64_t limit)
{
    return limit > 0 ? heap_format("%" PRId64, limit) : NULL;
}

static bool plan_unified(struct plan *plan, struct error *error)
{
    static const char *const passed_on[] = {"memory.oom.group", "memory.high", "memory.low",
                                            "memory.min", "pids.max"};
    const char *key;
    const json_t *value;
    json_object_foreach(config_at(plan->config, "linux.resources.unified"), key, value)
    {
        size_t i = 0;
        while (i < COUNT_OF(passed_on) && strcmp(passed_on[i], key) != 0)
            i++;
        if (i < COUNT_OF(passed_on))
            set_in_guest(plan, key, json_string_value(value));
        else if (strcmp(key, "memory.swap.max") != 0)
            return fail(error, "%s in `linux.resources.unified` is refused; leave it out", key);
    }
    return true;
}

bool resources_plan(struct plan *plan, struct error *error)
{
    enum { PIDS_MAX = 4 * 1024 * 1024 };
    AUTO_FREE char *memory = limit_text(RESOURCE(plan->config, "memory.limit"));
    AUTO_FREE char *processes = limit_text(MIN(RESOURCE(plan->config, "pids.limit"), PIDS_MAX));
    AUTO_FREE char *cpu = cpu_max(plan->config);
    set_in_guest(plan, "memory.max", memory);
    set_in_guest(plan, "pids.max", processes);
    set_in_guest(plan, "cpu.max", cpu);
    return size_machine(plan, error) && plan_unified(plan, error);
}

/* SLICE:PREFIX:NAME, where a-b.slice lies in a.slice. */
static char *systemd_path(const char *text)
{
    AUTO_FREE char *parts = heap_string(text);
    char *name = parts;
    const char *slice = strsep(&name, ":"), *prefix = strsep(&name, ":");
    struct buffer path = {0};
    slice = *slice ? slice : "system.slice";
    for (const char *dash = slice; (dash = strchr(dash + 1, '-'));) {
        buffer_add(&path, slice, (size_t)(dash - slice));
        buffer_add_text(&path, ".slice/");
    }
    AUTO_FREE char *last =
        heap_format("%s/%s-%s.scope", *slice == '-' ? "" : slice, prefix ?: "", name ?: "");
    buffer_add_text(&path, last);
    return buffer_text(&path);
}

char *resources_cgroup_path(const json_t *config, bool systemd_names)
{
    const char *named = config_text(config, "linux.cgroupsPath");
    AUTO_FREE char *relative = systemd_names ? systemd_path(named) : heap_string(named);
    AUTO_FREE char *clean = path_clean(relative);
    if (!*named || !clean[1] || !cgroup_root_is_v2())
        return NULL;
    char *path = heap_format(CGROUP_ROOT "%s", clean);
    AUTO_FREE char *nearest = heap_string(path);
    while (access(nearest, F_OK) < 0 && errno == ENOENT)
        *strrchr(nearest, '/') = '\0';
    if (access(nearest, W_OK) == 0)
        return path;
    free(path);
    return NULL;
}

/* One that a parent cannot have shows when its file is missing. */
static void hand_down(const char *path, const char *controller)
{
    for (const char *at = path + strlen(CGROUP_ROOT); at; at = strchr(at + 1, '/')) {
        AUTO_FREE char *file = heap_format("%.*s/cgroup.subtree_control", (int)(at - path), path);
        write_setting(AT_FDCWD, file, controller);
    }
}

static bool set_on_host(const char *path, const char *file, const char *value, struct error *error)
{
    if (!value || !*value)
        return true;
    AUTO_FREE char *controller = heap_format("+%.*s", (int)strcspn(file, "."), file);
    AUTO_FREE char *setting = path_join(path, file);
    if (access(setting, F_OK) < 0)
        hand_down(path, controller);
    return write_setting(AT_FDCWD, setting, value) ||
           fail(error, "cannot set %s to %s; leave that limit out, or enable its controller",
                setting, value);
}

bool resources_make_cgroup(const json_t *config, const char *path, struct error *error)
{
    if (!make_folders(path, 0755))
        return fail_errno(error, "cannot make the cgroup %s", path);
    AUTO_FREE char *events = path_join(path, "memory.events");
    if (access(events, F_OK) < 0) {
        hand_down(path, "+memory");
        hand_down(path, "+pids");
    }
    AUTO_FREE char *weight = limit_text(weight_of(RESOURCE(config, "cpu.shares")));
    AUTO_FREE char *quota = cpu_max(config);
    AUTO_FREE char *burst = limit_text(RESOURCE(config, "cpu.burst"));
    AUTO_FREE char *idle = limit_text(RESOURCE(config, "cpu.idle"));
    const char *const settings[][2] = {
        {"cpu.weight", weight},
        {"cpu.max", quota},
        {"cpu.max.burst", burst},
        {"cpu.idle", idle},
        {"cpuset.cpus", config_text(config, "linux.resources.cpu.cpus")},
        {"cpuset.mems", config_text(config, "linux.resources.cpu.mems")},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (!set_on_host(path, settings[i][0], settings[i][1], error))
            return false;
    return true;
}

bool resources_join_cgroup(const char *path, struct error *error)
{
    AUTO_FREE char *file = path ? path_join(path, "cgroup.procs") : NULL;
    return !path || write_setting(AT_FDCWD, file, "0") ||
           fail_errno(error, "cannot join the cgroup %s", path);
}

/* The supervisor may take a moment to leave it. */
static bool is_alone_in(int cgroup)
{
    enum { TRIES = 500, PAUSE_MICROSECONDS = 10000 };
    AUTO_FREE char *own = heap_format("%d\n", getpid());
    for (int try = 0; try < TRIES; try++) {
        AUTO_BUFFER struct buffer members = {0};
        if (read_file(cgroup, "cgroup.procs", strlen(own), &members))
            return strcmp(buffer_text(&members), own) == 0;
        usleep(PAUSE_MICROSECONDS);
    }
    return false;
}

struct exhaustion resources_prepare_exhaustion(const char *path)
{
    return (struct exhaustion){path ? open(path, O_PATH | O_CLOEXEC) : -1,
                               open("/proc/self", O_PATH | O_CLOEXEC)};
}

void resources_exhaust_cgroup(struct exhaustion way)
{
    if (!is_alone_in(way.cgroup))
        return;
    write_setting(way.process, "oom_score_adj", "1000");
    write_setting(way.cgroup, "memory.swap.max", "0");
    write_setting(way.cgroup, "memory.max", "0");
}
