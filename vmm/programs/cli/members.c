#include "programs/cli/members.h"

#include "host/control/client.h"
#include "host/control/connection.h"
#include "host/launch/lasting.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "programs/cli/cli.h"
#include "programs/cli/launch.h"
#include "programs/cli/options.h"

int launch_members(struct group *group, const struct start_options *starts, struct launch *launches,
                   size_t *count)
{
    bool running[GROUP_MEMBERS_MAX] = {0};
    struct error error;
    size_t launched = 0;
    launches += *count;
    for (bool open = group_open(group, options.start.audit_path, &error);
         open && launched < group->count; launched++) {
        struct member *member = &group->members[launched];
        struct start_options start = starts[launched];
        start.name = heap_string(member->name);
        start.membership = &member->membership;
        if (!service_launch(&launches[launched], &member->policy, &start, options.attach, &error))
            break;
    }
    *count += launched;
    int status = launched < group->count ? STATUS_FAILED : 0;
    if (status)
        say("%s", error.message);
    group_close_links(group);

    for (size_t i = 0; i < launched; i++) {
        int own_status = service_await(&launches[i]);
        running[i] = own_status == 0;
        status = status ?: own_status;
    }
    for (size_t i = 0; i < launched; i++) {
        AUTO_CONNECTION struct connection connection = NO_CONNECTION;
        if (status == 0) {
            status = launch_print(group->members[i].name);
        } else if (running[i]) {
            json_decref(control_ask(&connection, group->members[i].name, "stop", NULL, &error));
            json_decref(connection_await(&connection));
        }
    }
    return status;
}
