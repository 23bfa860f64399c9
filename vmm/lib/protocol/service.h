/* What a command that is to be PID 1 has beside its exec_request. As in a container, the commands
 * that come after it see its processes, and have its privileges and limits. */
#pragma once

#include "lib/protocol/container.h"

enum restart { RESTART_NEVER, RESTART_ON_FAILURE, RESTART_ALWAYS };

struct service_settings {
    bool has_init; /* a reaper is PID 1, and the command its child */
    enum restart restart;
    uint32_t restarts;  /* 0: without limit */
    uint32_t processes; /* 0: as many as the machine's memory allows */
    uint64_t dropped_capabilities;
    bool no_new_privileges;
    struct resource_limit limits[CONTAINER_LIMIT_KINDS];
    struct string_list groups; /* by name or number, beside the user's own */
};

void service_settings_encode(const struct service_settings *settings, struct buffer *body);
bool service_settings_decode(struct cursor body, struct service_settings *settings);
void service_settings_free(struct service_settings *settings);
