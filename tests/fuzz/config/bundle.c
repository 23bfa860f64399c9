#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config.h"
#include "host/container/config.h"
#include "host/container/plan.h"
#include "host/container/planning.h"
#include "host/container/resources.h"
#include "lib/base/path.h"
#include "lib/policy/ceiling.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static char *allowed;

STAND_IN(bool, ceiling_binds, const char *path, struct string_list *folders, struct error *error)
{
    string_list_add(folders, allowed);
    return true;
}

void bundle_prepare(const char *folder)
{
    allowed = path_join(folder, "bundle/allowed");
    INVARIANT(make_folders("bundle/allowed/data", 0700) && make_folders("bundle/root", 0700) &&
              make_folders("bundle/" ID "/shm", 0700) && mkfifo("bundle/allowed/pipe", 0600) == 0 &&
              symlink("../root", "bundle/allowed/out") == 0);
    write_file("bundle/" ID "/hosts", cursor_over("", 0));
    AUTO_FREE char *home = path_join(folder, "home");
    setenv("CORDON_HOME", home, true);
}

static void judge(const struct plan *plan)
{
    MILESTONE("a bundle is accepted");
    PROPERTY(!network_is_declared(&plan->policy.network) || plan->policy.file.path,
             "a bundle gives no network but by an installed policy");
    PROPERTY(plan->policy.cpus >= 1 && plan->policy.cpus <= MACHINE_CPUS_MAX &&
                 plan->policy.memory >= POLICY_MEMORY_MIN &&
                 plan->policy.memory <= POLICY_MEMORY_MAX,
             "its machine is one that a policy could have");
    for (size_t i = 1; i < plan->bind_count; i++)
        PROPERTY(path_within(plan->binds[i].share.from, allowed),
                 "a bind lies beneath one of the operator's folders");
    PROPERTY(!plan->binds[0].share.is_writable || path_within(plan->root, plan->bundle),
             "a root outside its bundle and an engine's storage is only read");
    struct step step;
    for (struct cursor steps = cursor_of(&plan->steps); steps.left > 0;)
        PROPERTY(step_decode(&steps, &step), "the guest can read every step");
    for (int systemd = 0; systemd < 2; systemd++) {
        AUTO_FREE char *cgroup = resources_cgroup_path(plan->config, systemd);
        PROPERTY(!cgroup || (path_within(cgroup, "/sys/fs/cgroup") && !strstr(cgroup, "/../")),
                 "its cgroup is one");
    }
    json_decref(config_unapplied(plan->config));
}

/* Making a plan starts nothing and writes nothing. */
void bundle_try(struct cursor config)
{
    AUTO_PLAN struct plan plan;
    struct error error = {""};
    write_file("bundle/config.json", config);
    if (plan_make(&plan, "box", "bundle", NULL, "state", &error))
        judge(&plan);
    else
        PROPERTY(*error.message, "a refusal says why");
}
