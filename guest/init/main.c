/* cordon-init: PID 1 in a sandbox. The host never believes it; it is here to serve the task. */
#include <linux/vm_sockets.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "init/agent.h"
#include "init/attempts.h"
#include "init/cgroup.h"
#include "init/container_root.h"
#include "init/errands.h"
#include "init/likeness.h"
#include "init/modules.h"
#include "init/network.h"
#include "init/pack.h"
#include "init/refresh.h"
#include "init/relay.h"
#include "init/root.h"
#include "init/shares.h"
#include "init/system.h"
#include "init/unpack.h"
#include "lib/base/descriptor.h"

static int jobs_cgroup = -1;

static bool set_up(const struct setup_request *request, struct error *error)
{
    if (request->address)
        attempts_give_up();
    if (request->disk_use == DISK_SALVAGED)
        return root_salvage(request, error);
    bool is_restored = root_image_layer() >= 0;
    container_root_trust(request->ca);
    if (!refresh_guest(request, error) || !root_assemble(request, error) ||
        (!is_restored && !likeness_make_room_for_engines(error)) ||
        !network_set_up(request, error) || !shares_mount(request, error))
        return false;
    if (request->disk_use == DISK_KEPT_CURRENT)
        root_keep_disk_current();
    return true;
}

static bool transfer(enum message message, struct cursor *body, struct error *error)
{
    struct pack_request pack;
    struct unpack_request unpack;
    if (message == MESSAGE_CONNECT)
        return relay_to_port(cursor_u32(body), error);
    shares_catch_up();
    if (message == MESSAGE_PACK && pack_request_decode(body, &pack))
        return pack_tree(&pack, error);
    if (message == MESSAGE_UNPACK && unpack_request_decode(body, &unpack))
        return unpack_tree(&unpack, error);
    return fail(error, "the request is malformed");
}

static bool start_system(struct error *error)
{
    if (!system_mount_kernel_folders(error) || !errands_offer(error) ||
        !modules_load_first(error) || !system_raise_loopback(error) || !refresh_prepare(error) ||
        !likeness_apply_settings(error))
        return false;
    attempts_prepare();
    jobs_cgroup = cgroup_make_for_jobs(true);
    return (jobs_cgroup >= 0 && cgroup_limit_jobs(jobs_cgroup)) ||
           fail_errno(error,
                      "cannot make the task's cgroup, with cpu, memory and pids controllers");
}

static int connect_to_host(struct error *error)
{
    AUTO_CLOSE int fd = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_vm address = {
        .svm_family = AF_VSOCK, .svm_cid = VSOCK_HOST_CID, .svm_port = VSOCK_CONTROL_PORT};
    /* The default of 2 seconds is too short on a loaded host, which keeps its own deadline. */
    struct timeval patience = {.tv_sec = 3600};
    if (fd >= 0 &&
        setsockopt(fd, AF_VSOCK, SO_VM_SOCKETS_CONNECT_TIMEOUT, &patience, sizeof patience) == 0 &&
        connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return descriptor_take(&fd);
    error_set_errno(error, "cannot reach the host over vsock");
    return -1;
}

static int reconnect(void)
{
    return connect_to_host(&(struct error){0});
}

int main(int count, char **arguments)
{
    struct error error = {"the host has closed the connection"};
    if (getpid() != 1 || strcmp(arguments[0], ERRANDS_PROGRAM) == 0)
        return errands_main(count, arguments);
    int host = start_system(&error) ? connect_to_host(&error) : -1;
    if (host >= 0)
        agent_serve(host, jobs_cgroup,
                    &(struct agent_hooks){.setup = set_up,
                                          .catch_up = refresh_catch_up,
                                          .transfer = transfer,
                                          .before_exec = shares_catch_up,
                                          .watch = attempts_watch,
                                          .report = attempts_report,
                                          .reconnect = reconnect});
    system_give_up(&error);
}
