#include "lib/protocol/import_entry.h"

static void put_bytes(struct buffer *to, struct cursor bytes)
{
    buffer_put_u64(to, bytes.left);
    buffer_add(to, bytes.bytes, bytes.left);
}

static struct cursor take_bytes(struct cursor *from)
{
    return cursor_part(from, cursor_u64(from));
}

void entry_encode(const struct layer_entry *entry, struct buffer *to)
{
    buffer_put_string(to, entry->path);
    buffer_put_string(to, entry->hard_link);
    buffer_put_string(to, entry->target);
    const uint32_t numbers[] = {entry->mode, entry->uid, entry->gid, entry->major, entry->minor};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        buffer_put_u32(to, numbers[i]);
    buffer_put_u64(to, (uint64_t)entry->time);
    buffer_put_u64(to, entry->size);
    put_bytes(to, entry->attributes);
}

bool entry_decode(struct cursor *from, struct layer_entry *entry)
{
    entry->path = cursor_string(from);
    entry->hard_link = cursor_string(from);
    entry->target = cursor_string(from);
    uint32_t *numbers[] = {&entry->mode, &entry->uid, &entry->gid, &entry->major, &entry->minor};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        *numbers[i] = cursor_u32(from);
    entry->time = (int64_t)cursor_u64(from);
    entry->size = cursor_u64(from);
    entry->attributes = take_bytes(from);
    return !from->failed;
}

void attribute_encode(const struct attribute *attribute, struct buffer *to)
{
    buffer_put_string(to, attribute->name);
    put_bytes(to, attribute->value);
}

bool attribute_decode(struct cursor *from, struct attribute *attribute)
{
    if (from->left == 0)
        return false;
    attribute->name = cursor_string(from);
    attribute->value = take_bytes(from);
    return !from->failed;
}
