#include "host/container/machine.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

#include "host/container/client.h"
#include "host/container/config.h"
#include "host/container/supervisor.h"
#include "host/control/registry.h"
#include "lib/base/descriptor.h"
#include "lib/base/meeting.h"
#include "lib/formats/json.h"

static bool ask(const struct plan *plan, const struct container *container,
                struct stand_in *stand_in, const char *policy, struct error *error)
{
    connection_close(&stand_in->connection);
    return stand_in_request(
        stand_in, container, "first",
        json_pack("{so ss?}", "bundle", json_text(plan->bundle), "policy", policy), error);
}

/* A supervisor's socket has a name in the folder of each container that it serves. */
static bool link_socket(const struct container *from, const struct container *to)
{
    unlinkat(to->folder, ENTRY_SOCKET, 0);
    return linkat(from->folder, ENTRY_SOCKET, to->folder, ENTRY_SOCKET, 0) == 0;
}

/* A pod's sandbox may outlast the container that it was started for, so it is the pause
 * container's, and lies in that one's cgroup. */
static _Noreturn void supervise(struct plan *plan, const struct container *container,
                                struct container *pause, struct stand_in *stand_in, int listener,
                                pid_t creator)
{
    connection_close(&stand_in->connection);
    descriptor_close(&stand_in->terminal);
    if (pause->folder < 0)
        supervisor_run(
            &(struct supervision){plan, container, stand_in->cgroup, stand_in->network, listener},
            creator);
    close(container->folder);
    flock(pause->folder, LOCK_SH);
    supervisor_run(&(struct supervision){plan, pause,
                                         json_string_value(config_at(pause->record, "cgroup")),
                                         stand_in->network, listener},
                   creator);
}

static bool start(struct plan *plan, const struct container *container, struct container *pause,
                  struct stand_in *stand_in, const char *policy, struct error *error)
{
    AUTO_CLOSE int listener = socket_listen_in(container->folder, ENTRY_SOCKET);
    if (listener < 0 || !descriptor_set_nonblocking(listener) ||
        (pause->folder >= 0 && !link_socket(container, pause)))
        return fail_errno(error, "cannot make the container's control socket");
    if (!ask(plan, container, stand_in, policy, error))
        return false;
    pid_t creator = getpid(), supervisor = fork();
    if (supervisor == 0)
        supervise(plan, container, pause, stand_in, listener, creator);
    if (supervisor < 0)
        return fail_errno(error, "cannot start the container's supervisor");
    descriptor_close(&listener);
    return client_await(&stand_in->connection, error);
}

bool machine_take_in(struct plan *plan, const struct container *container,
                     struct stand_in *stand_in, const char *policy, struct error *error)
{
    AUTO_CONTAINER struct container pause = NO_CONTAINER;
    if (!plan->pause)
        return start(plan, container, &pause, stand_in, policy, error);
    if (!container_open(&pause, plan->runtime_root, plan->pod, error) ||
        !container_join_pod(container, &pause, error))
        return false;
    if (!link_socket(&pause, container))
        return start(plan, container, &pause, stand_in, policy, error);
    return (ask(plan, container, stand_in, policy, error) &&
            client_await(&stand_in->connection, error)) ||
           (errno == ESRCH && start(plan, container, &pause, stand_in, policy, error));
}
