#include "host/container/supervisor.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/container/members.h"
#include "host/container/ports.h"
#include "host/container/resources.h"
#include "host/control/connection.h"
#include "host/launch/gateway_start.h"
#include "host/launch/planning.h"
#include "host/sandbox/run.h"
#include "host/service/entry.h"
#include "host/service/serve.h"
#include "host/service/session.h"
#include "lib/base/descriptor.h"
#include "lib/base/status.h"
#include "lib/formats/json.h"

static bool come_up(struct service *service, const struct supervision *supervision)
{
    struct plan *plan = supervision->plan;
    struct error error;
    plan->start.is_an_engines = true;
    gateway_dial_from(supervision->network);
    struct sandbox_plan *own = &service->run.plan;
    *own = sandbox_plan_new(&plan->policy, &plan->start);
    if (resources_join_cgroup(supervision->cgroup, &error) &&
        ports_open(&plan->policy, supervision->network, service->entry, &error))
        sandbox_plan_fill(own, &plan->start);
    else
        sandbox_plan_fail(own, &error);
    if (!run_start(&service->run))
        return false;
    if (service_publish(service, "running", NULL, &error))
        return true;
    service_end(service, outcome_of_error(&error));
    return false;
}

void supervisor_run(const struct supervision *supervision, pid_t creator)
{
    static struct service service = {.kinds = member_kinds, .journal = {.pipe = {-1, -1}}};
    struct run *run = &service.run;
    setsid();
    umask(022);
    signals_reset();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    raise_descriptor_limit();
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != creator || chdir("/") < 0 ||
        !container_take_role(supervision->container, ROLE_SUPERVISOR))
        _exit(STATUS_FAILED);
    service.entry = supervision->container->folder;
    service.listener = supervision->listener;
    service.started = clock_read(CLOCK_REALTIME);
    members_begin(supervision->plan);

    bool ready = come_up(&service, supervision);
    prctl(PR_SET_PDEATHSIG, 0);
    /* The engine waits for the end of what it gave its runtime for output. */
    for (int fd = 0; fd < STREAM_COUNT; fd++)
        descriptor_release(fd);
    if (ready)
        service_serve(&service);
    struct connection last =
        ready ? members_last_client()
              : connection_open(accept4(service.listener, NULL, NULL, SOCK_CLOEXEC));
    /* Whoever else has asked for something learns at once that it is too late. */
    ports_close();
    close(service.listener);

    container_take_role(supervision->container, ROLE_RETURNER);
    run_finish(run);
    connection_send(&last,
                    json_pack("{so so}", "error",
                              json_text(sandbox_ending(run->sandbox)->outcome.reason.message),
                              "result", run_result(run)));
    run_close(run);
    _exit(0);
}
