/* A process's resource limits, as a request has them. */
#include "lib/protocol/container.h"

void resource_limits_encode(const struct resource_limit *limits, struct buffer *body)
{
    for (size_t i = 0; i < CONTAINER_LIMIT_KINDS; i++) {
        buffer_put_u32(body, limits[i].is_set);
        buffer_put_u64(body, limits[i].soft);
        buffer_put_u64(body, limits[i].hard);
    }
}

void resource_limits_decode(struct cursor *body, struct resource_limit *limits)
{
    for (size_t i = 0; i < CONTAINER_LIMIT_KINDS; i++) {
        limits[i].is_set = cursor_u32(body);
        limits[i].soft = cursor_u64(body);
        limits[i].hard = cursor_u64(body);
    }
}
