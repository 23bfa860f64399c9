/* The verbs create and run. */
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/container/client.h"
#include "host/container/config.h"
#include "host/container/hooks.h"
#include "host/container/machine.h"
#include "host/container/namespaces.h"
#include "host/container/planning.h"
#include "host/container/reporting.h"
#include "host/container/resources.h"
#include "host/container/root.h"
#include "host/container/scope.h"
#include "host/container/stand_in.h"
#include "host/container/supervisor.h"
#include "host/container/verbs.h"
#include "host/control/registry.h"
#include "lib/base/descriptor.h"
#include "lib/base/meeting.h"
#include "lib/formats/json.h"
#include "lib/protocol/terminal.h"

/* `delete --force` asks so, and then clears up. */
static void give_up(int number)
{
    static const char words[] = "cordon: the container was stopped while it was being created\n";
    _exit(write(STDERR_FILENO, words, sizeof words - 1) < 0 ? 2 : 1);
}

static json_t *describe(const struct plan *plan, const struct stand_in *stand_in)
{
    const json_t *config = plan->config;
    const struct {
        const char *key;
        json_t *value;
    } fields[] = {
        {"bundle", json_text(plan->bundle)},
        {"rootfs", json_text(plan->root)},
        {"created", json_time(clock_read(CLOCK_REALTIME))},
        {"annotations", json_incref(config_at(config, "annotations"))},
        {"hooks", json_incref(config_at(config, "hooks"))},
        {"process", json_incref(config_at(config, "process"))},
        {"settings", json_pack("{sO* sO* s{sO*}}", "hostname", config_at(config, "hostname"),
                               "domainname", config_at(config, "domainname"), "linux", "sysctl",
                               config_at(config, "linux.sysctl"))},
        {"pod", json_text(plan->pod)},
        {"shares_machine", json_boolean(plan->pause)},
        {"is_pause", json_boolean(plan->is_pause)},
        {"cgroup", json_text(stand_in->cgroup)},
        {"owns_cgroup", json_boolean(stand_in->owns_cgroup)},
    };
    json_t *record = json_object();
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        json_object_set_new(record, fields[i].key, fields[i].value ?: json_null());
    return record;
}

static bool bring_up(const struct arguments *arguments, struct plan *plan,
                     const struct container *container, struct stand_in *stand_in,
                     struct error *error)
{
    if (!stand_in_open_terminal(stand_in, config_at(plan->config, "process"),
                                arguments->console_socket, error))
        return false;
    if (stand_in->uses_own_terminal)
        plan->process.options.size = terminal_size();
    return (!stand_in->cgroup || resources_make_cgroup(plan->config, stand_in->cgroup, error)) &&
           namespaces_open_network(plan->config, &stand_in->network, error) &&
           (plan->is_pause ||
            machine_take_in(plan, container, stand_in, arguments->policy, error)) &&
           stand_in_start(stand_in, container, error) &&
           hooks_run(container, "prestart", IS_CREATING, error) &&
           hooks_run(container, "createRuntime", IS_CREATING, error) &&
           stand_in_write_pid(stand_in, arguments->pid_file, error);
}

static bool create(struct arguments *arguments, bool starts, struct error *error)
{
    AUTO_PLAN struct plan plan = {0};
    AUTO_CONTAINER struct container container = NO_CONTAINER;
    AUTO_STAND_IN struct stand_in stand_in = NO_STAND_IN;
    if (!plan_make(&plan, arguments->id, arguments->bundle ?: ".", arguments->policy,
                   arguments->root, error))
        return false;
    AUTO_FREE char *cgroup = resources_cgroup_path(plan.config, arguments->systemd_cgroup);
    if (arguments->systemd_cgroup &&
        !scope_start(config_text(plan.config, "linux.cgroupsPath"), &cgroup, error))
        return false;
    stand_in.plan = plan.is_pause ? NULL : &plan;
    stand_in.role = ROLE_STAND_IN;
    stand_in.detached = !starts || arguments->detach;
    stand_in.cgroup = cgroup;
    stand_in.owns_cgroup =
        cgroup && (arguments->systemd_cgroup || (access(cgroup, F_OK) < 0 && errno == ENOENT));
    signal(SIGTERM, give_up);
    if (!container_claim(&container, arguments->root, arguments->id, describe(&plan, &stand_in),
                         error))
        return false;

    bool done = bring_up(arguments, &plan, &container, &stand_in, error);
    stand_in_close(&stand_in);
    container_let_go(&container);
    signal(SIGTERM, SIG_DFL);
    done = done && (!starts || container_start(&container, error));
    if (done && stand_in.detached)
        return true;
    if (done)
        arguments->status = stand_in_await(&stand_in);
    struct error later;
    if (!(done && arguments->keep) && !container_destroy(&container, &later))
        report("warning", &later);
    while (waitpid(-1, NULL, WNOHANG) > 0)
        ;
    return done;
}

bool verb_create(struct arguments *arguments, struct error *error)
{
    return create(arguments, false, error);
}

bool verb_run(struct arguments *arguments, struct error *error)
{
    return create(arguments, true, error);
}
