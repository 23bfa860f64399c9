#include "lib/protocol/service.h"

void service_settings_encode(const struct service_settings *settings, struct buffer *body)
{
    buffer_put_u32(body, settings->has_init);
    buffer_put_u32(body, settings->restart);
    buffer_put_u32(body, settings->restarts);
    buffer_put_u32(body, settings->processes);
    buffer_put_u64(body, settings->dropped_capabilities);
    buffer_put_u32(body, settings->no_new_privileges);
    resource_limits_encode(settings->limits, body);
    buffer_put_strings(body, &settings->groups);
}

bool service_settings_decode(struct cursor body, struct service_settings *settings)
{
    settings->has_init = cursor_u32(&body);
    uint32_t restart = cursor_u32(&body);
    settings->restart = restart;
    settings->restarts = cursor_u32(&body);
    settings->processes = cursor_u32(&body);
    settings->dropped_capabilities = cursor_u64(&body);
    settings->no_new_privileges = cursor_u32(&body);
    resource_limits_decode(&body, settings->limits);
    cursor_strings(&body, &settings->groups);
    return cursor_finished(&body) && restart <= RESTART_ALWAYS;
}

void service_settings_free(struct service_settings *settings)
{
    string_list_free(&settings->groups);
}
