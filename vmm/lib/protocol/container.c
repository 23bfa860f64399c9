#include "lib/protocol/container.h"

void credentials_encode(const struct credentials *credentials, struct buffer *body)
{
    buffer_put_u32(body, credentials->uid);
    buffer_put_u32(body, credentials->gid);
    buffer_put_u32(body, credentials->group_count);
    for (uint32_t i = 0; i < credentials->group_count; i++)
        buffer_put_u32(body, credentials->groups[i]);
    for (size_t i = 0; i < CAPABILITY_SET_COUNT; i++)
        buffer_put_u64(body, credentials->capabilities[i]);
    buffer_put_u32(body, credentials->no_new_privileges);
    buffer_put_u32(body, (uint32_t)credentials->oom_adjustment);
    resource_limits_encode(credentials->limits, body);
}

bool credentials_decode(struct cursor *body, struct credentials *credentials)
{
    credentials->uid = cursor_u32(body);
    credentials->gid = cursor_u32(body);
    credentials->group_count = cursor_u32(body);
    if (credentials->group_count > CONTAINER_GROUPS_MAX)
        return false;
    for (uint32_t i = 0; i < credentials->group_count; i++)
        credentials->groups[i] = cursor_u32(body);
    for (size_t i = 0; i < CAPABILITY_SET_COUNT; i++)
        credentials->capabilities[i] = cursor_u64(body);
    credentials->no_new_privileges = cursor_u32(body);
    credentials->oom_adjustment = (int32_t)cursor_u32(body);
    resource_limits_decode(body, credentials->limits);
    return !body->failed;
}

void step_encode(const struct step *step, struct buffer *body)
{
    buffer_put_u32(body, step->kind);
    buffer_put_string(body, step->path);
    buffer_put_string(body, step->text);
    buffer_put_u64(body, step->data.left);
    if (step->data.left > 0)
        buffer_add(body, step->data.bytes, step->data.left);
    buffer_put_u32(body, step->flags);
    buffer_put_u32(body, step->uid);
    buffer_put_u32(body, step->gid);
    buffer_put_u64(body, (uint64_t)step->modified);
}

bool step_decode(struct cursor *body, struct step *step)
{
    uint32_t kind = cursor_u32(body);
    step->kind = kind;
    step->path = cursor_string(body);
    step->text = cursor_string(body);
    step->data = cursor_part(body, cursor_u64(body));
    step->flags = cursor_u32(body);
    step->uid = cursor_u32(body);
    step->gid = cursor_u32(body);
    step->modified = (int64_t)cursor_u64(body);
    return !body->failed && kind < STEP_KIND_COUNT;
}
