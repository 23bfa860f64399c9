#include "host/service/entry.h"

#include <fcntl.h>
#include <unistd.h>

#include "host/control/registry.h"
#include "lib/base/path.h"
#include "lib/formats/json.h"

/* A name may be used again, and this second link to the socket is never another sandbox's. */
static char *own_socket_path(const struct service *service)
{
    AUTO_FREE char *link = heap_format("/proc/self/fd/%d", service->entry);
    AUTO_FREE char *folder = read_link(AT_FDCWD, link);
    return heap_format("%s/" ENTRY_SOCKET "-%s", folder ?: link,
                       sandbox_log(service->run.sandbox)->run_id);
}

bool service_link_socket(const struct service *service, struct error *error)
{
    AUTO_FREE char *path = own_socket_path(service);
    return linkat(service->entry, ENTRY_SOCKET, service->entry, path_name(path), 0) == 0 ||
           fail_errno(error, "cannot make the sandbox's control socket");
}

bool service_publish(struct service *service, const char *state, json_t *result,
                     struct error *error)
{
    const struct sandbox *sandbox = service->run.sandbox;
    const struct policy *policy = sandbox_plan(sandbox)->policy;
    AUTO_FREE char *socket = own_socket_path(service);
    return entry_publish(
        service->entry,
        json_pack("{ss? ss ss ss si so so so si sI so so so so?}", "group",
                  sandbox_plan(sandbox)->group, "name", sandbox_plan(sandbox)->name, "state", state,
                  "id", sandbox_log(sandbox)->run_id, "pid", getpid(), "started",
                  json_time(service->started), "image", json_text(policy->image), "policy",
                  json_text(policy->file.path), "cpus", (int)policy->cpus, "memory",
                  (json_int_t)policy->memory, "labels", labels_json(&sandbox_plan(sandbox)->labels),
                  "audit_log", json_text(sandbox_log(sandbox)->path), "socket", json_text(socket),
                  "result", result),
        error);
}
