#include "programs/cli/launch.h"

#include "host/control/registry.h"
#include "lib/base/descriptor.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/formats/printing.h"
#include "programs/cli/attach.h"
#include "programs/cli/options.h"

int launch_print(const char *name)
{
    bool json = options.json;
    struct error error;
    AUTO_CLOSE int registry = json ? registry_open(&error) : -1;
    json_auto_t *entry =
        json ? entry_read(registry, name) ?: json_pack("{ss}", "name", name) : NULL;
    if (json ? print_json(json_incref(entry), &error) : print_line(name, &error))
        return 0;
    say("%s is running: %s", name, error.message);
    return STATUS_FAILED;
}

bool launch_one(struct invocation *invocation, struct policy *policy, struct error *error)
{
    struct launch launch;
    options.start.name = options.start.name ?: registry_invent_name("box");
    if (!service_launch(&launch, policy, &options.start, options.attach, error))
        return false;
    invocation->status = service_await(&launch) ?: launch_print(launch.name);
    if (options.attach)
        invocation->status = attach(&launch, 1, options.start.snapshot, invocation->status);
    return true;
}
