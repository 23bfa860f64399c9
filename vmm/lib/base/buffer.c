#include "lib/base/buffer.h"

#include <endian.h>
#include <string.h>

uint8_t *buffer_reserve(struct buffer *buffer, size_t size)
{
    size_t needed = buffer->length + size;
    if (!buffer->storage || needed > buffer->capacity) {
        buffer->capacity = needed * 2;
        buffer->storage = heap_resize(buffer->storage, buffer->capacity);
    }
    if (buffer->start + needed > buffer->capacity) {
        memmove(buffer->storage, buffer->storage + buffer->start, buffer->length);
        buffer->start = 0;
    }
    return buffer->storage + buffer->start + buffer->length;
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size == 0)
        return;
    memcpy(buffer_reserve(buffer, size), bytes, size);
    buffer->length += size;
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    INVARIANT(size <= buffer->length);
    buffer->length -= size;
    buffer->start = buffer->length ? buffer->start + size : 0;
}

void buffer_move(struct buffer *from, struct buffer *to, size_t size)
{
    if (to->length == 0 && size == from->length) {
        struct buffer empty = *to;
        *to = *from;
        *from = empty;
    } else {
        buffer_add(to, buffer_bytes(from), size);
        buffer_consume(from, size);
    }
}

char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return (char *)buffer->storage + buffer->start;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->storage);
    *buffer = (struct buffer){0};
}

void buffer_put_u32(struct buffer *buffer, uint32_t value)
{
    value = htole32(value);
    buffer_add(buffer, &value, sizeof value);
}

void buffer_put_u64(struct buffer *buffer, uint64_t value)
{
    value = htole64(value);
    buffer_add(buffer, &value, sizeof value);
}

void buffer_put_string(struct buffer *buffer, const char *text)
{
    text = text ? text : "";
    buffer_put_u32(buffer, (uint32_t)strlen(text));
    buffer_add(buffer, text, strlen(text) + 1);
}

void buffer_put_strings(struct buffer *buffer, const struct string_list *list)
{
    buffer_put_u32(buffer, (uint32_t)list->count);
    for (size_t i = 0; i < list->count; i++)
        buffer_put_string(buffer, list->items[i]);
}
