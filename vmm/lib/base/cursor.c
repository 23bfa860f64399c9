#include "lib/base/cursor.h"

#include <endian.h>
#include <string.h>

static const void *take(struct cursor *cursor, size_t size)
{
    if (cursor->failed || size > cursor->left) {
        cursor->failed = true;
        return NULL;
    }
    const void *bytes = cursor->bytes;
    /* A part that could not be taken is at NULL, to which not even 0 may be added. */
    if (size > 0)
        cursor->bytes += size;
    cursor->left -= size;
    return bytes;
}

uint32_t cursor_u32(struct cursor *cursor)
{
    uint32_t value = 0;
    const void *bytes = take(cursor, sizeof value);
    if (bytes)
        memcpy(&value, bytes, sizeof value);
    return le32toh(value);
}

uint64_t cursor_u64(struct cursor *cursor)
{
    uint64_t low = cursor_u32(cursor);
    uint64_t high = cursor_u32(cursor);
    return cursor->failed ? 0 : high << 32 | low;
}

const char *cursor_string(struct cursor *cursor)
{
    size_t length = cursor_u32(cursor);
    const char *text = take(cursor, length + 1);
    if (text && strnlen(text, length + 1) == length)
        return text;
    cursor->failed = true;
    return "";
}

char *cursor_optional_string(struct cursor *cursor)
{
    const char *text = cursor_string(cursor);
    return *text ? heap_string(text) : NULL;
}

void cursor_strings(struct cursor *cursor, struct string_list *list)
{
    for (uint32_t count = cursor_u32(cursor); count > 0 && !cursor->failed; count--)
        string_list_add(list, cursor_string(cursor));
}

bool cursor_copy(struct cursor *cursor, void *bytes, size_t size)
{
    const void *source = take(cursor, size);
    if (source)
        memcpy(bytes, source, size);
    return source;
}

struct cursor cursor_part(struct cursor *cursor, size_t size)
{
    const void *bytes = take(cursor, size);
    return cursor_over(bytes, bytes ? size : 0);
}
