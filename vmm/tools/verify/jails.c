#include "tools/verify/jails.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/jail/landlock.h"
#include "tools/verify/checks.h"
#include "tools/verify/machine.h"

static const char *const role_names[] = {[ROLE_MONITOR] = "monitor",
                                         [ROLE_PACKETS] = "gateway-packets",
                                         [ROLE_DIAL] = "gateway-dial",
                                         [ROLE_SHARE] = "share"};

static const struct layer {
    const char *name;
    enum sight (*look)(struct look *);
    bool is_of_namespaces;
} layers[] = {
    {"namespaces", look_at_namespaces, true},      {"root", look_at_root, true},
    {"interfaces", look_at_interfaces, true},      {"capabilities", look_at_capabilities, false},
    {"no_new_privs", look_at_no_new_privs, false}, {"seccomp", look_at_seccomp, false},
    {"core files", look_at_core_limit, false},     {"descriptors", look_at_descriptors, false},
};

/* The kernel's workers for io_uring come and go. */
static bool is_leaving(int threads, const char *name)
{
    enum { PF_EXITING = 4, FLAGS_AFTER_NAME = 7, STAT_MAX = 4096 };
    AUTO_FREE char *path = path_join(name, "stat");
    AUTO_BUFFER struct buffer text = {0};
    if (!read_file(threads, path, STAT_MAX, &text))
        return errno == ENOENT || errno == ESRCH;
    const char *field = strrchr(buffer_text(&text), ')');
    for (int i = 0; field && i < FLAGS_AFTER_NAME; i++)
        field = strchr(field + 1, ' ');
    return field && strtoul(field, NULL, 10) & PF_EXITING;
}

static bool compare_layer(struct part part, const struct process *process,
                          const struct layer *layer, int threads, const struct string_list *names,
                          struct error *error)
{
    if (layer->look == look_at_interfaces && process->role == ROLE_DIAL)
        return true; /* it has the host's */
    bool without_namespaces = sandbox_plan(process->sandbox)->waivers.namespaces;
    if (layer->is_of_namespaces && without_namespaces) {
        check_add(part, layer->name, VERDICT_WAIVED, "waived", "the operator waives namespaces");
        return true;
    }
    struct look shown = {0};
    enum sight sight = SIGHT_HIDDEN;
    int cause = ESRCH;
    for (size_t i = 0; i < names->count; i++) {
        AUTO_CLOSE int thread = openat(threads, names->items[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
        struct look look = {.process = process, .thread = thread};
        enum sight seen = thread < 0 ? SIGHT_HIDDEN : layer->look(&look);
        int its_cause = errno;
        if (seen != SIGHT_AS_DECLARED && is_leaving(threads, names->items[i]))
            continue;
        shown = look;
        sight = seen;
        cause = its_cause;
        if (seen == SIGHT_DIFFERENT)
            error_append(&shown.found, " (thread %s)", names->items[i]);
        if (seen != SIGHT_AS_DECLARED)
            break;
    }
    if (sight != SIGHT_HIDDEN) {
        check_add(part, layer->name, sight == SIGHT_DIFFERENT ? VERDICT_DIFFERENT : VERDICT_OK,
                  shown.declared.message, shown.found.message);
    } else if (without_namespaces && cause == EACCES) {
        check_add(part, layer->name, VERDICT_WAIVED, "waived",
                  "with namespaces waived, only root can see them");
    } else {
        errno = cause;
        error_set_errno(error, "cannot see the %s of cordon-%s", layer->name, part.name);
        return fail_remedy(error, "mount /proc, and allow user namespaces or CAP_SYS_PTRACE");
    }
    return true;
}

static const char *answer_text(int cause)
{
    return cause == EACCES ? "refused" : "not refused";
}

static void compare_landlock(struct part part, const struct process *process)
{
    struct landlock_testimony told;
    if (sandbox_plan(process->sandbox)->waivers.landlock) {
        check_add(part, "landlock", VERDICT_WAIVED, "waived", "the operator waives Landlock");
        return;
    }
    bool has_tcp = landlock_version() >= LANDLOCK_TCP_VERSION;
    struct error declared, found = {"it made no test"};
    error_set(&declared, "in its own test, listing / was refused%s",
              has_tcp ? ", binding TCP refused" : "");
    if (read_exact(process->helper->testimony, &told, sizeof told)) {
        error_set(&found, "in its own test, listing / was %s", answer_text(told.listing_root));
        if (has_tcp)
            error_append(&found, ", binding TCP %s", answer_text(told.binding_tcp));
    }
    check_text(part, "landlock", declared.message, found.message);
}

static bool compare_process(json_t *checks, const struct process *process, struct error *error)
{
    struct part part = {checks, role_names[process->role]};
    AUTO_FREE char *path = heap_format("/proc/%d/task", process->helper->pid);
    AUTO_CLOSE int threads = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct string_list names = {0};
    if (threads < 0 || !list_folder(threads, &names)) {
        error_set_errno(error, "cannot list the threads of cordon-%s in %s", part.name, path);
        return fail_remedy(error, "mount /proc");
    }
    for (size_t i = 0; i < COUNT_OF(layers); i++)
        if (!compare_layer(part, process, &layers[i], threads, &names, error))
            return false;
    compare_landlock(part, process);
    return true;
}

bool compare_jails(json_t *checks, struct sandbox *sandbox, struct error *error)
{
    AUTO_FREE char *self = read_link(AT_FDCWD, "/proc/self");
    if (!self || strtol(self, NULL, 10) != getpid())
        return fail(error, "/proc is not that of this PID namespace; mount one that is");
    const struct process processes[] = {
        {ROLE_MONITOR, &sandbox_vm(sandbox)->monitor, sandbox},
        {ROLE_PACKETS, &sandbox_gateway(sandbox)->parts.halves[HALF_PACKETS], sandbox},
        {ROLE_DIAL, &sandbox_gateway(sandbox)->parts.halves[HALF_DIAL], sandbox},
        {ROLE_SHARE, &sandbox_shares(sandbox)->server, sandbox},
    };
    const bool is_declared[] = {true, declares_network(sandbox_plan(sandbox)->policy),
                                sandbox_plan(sandbox)->policy->network.rule_count > 0,
                                sandbox_plan(sandbox)->policy->share_count > 0};
    AUTO_STRINGS struct string_list declared = {0};
    AUTO_STRINGS struct string_list found = {0};
    for (size_t i = 0; i < COUNT_OF(processes); i++) {
        if (is_declared[i])
            string_list_add(&declared, role_names[i]);
        if (processes[i].helper->pid > 0)
            string_list_add(&found, role_names[i]);
    }
    check_list((struct part){checks, "host"}, "processes", &declared, &found);
    for (size_t i = 0; i < COUNT_OF(processes); i++)
        if (processes[i].helper->pid > 0 && !compare_process(checks, &processes[i], error))
            return false;
    return true;
}
