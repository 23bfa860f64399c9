/* The one way to read untrusted bytes. A read past the end yields zero or "", and sets `failed`
 * for good, so a decoder reads all its fields and checks once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/heap.h"

struct cursor {
    const uint8_t *bytes;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){.bytes = bytes, .left = size};
}

/* Whether everything was read, and no more. */
static inline bool cursor_finished(const struct cursor *cursor)
{
    return !cursor->failed && cursor->left == 0;
}

uint32_t cursor_u32(struct cursor *cursor);
uint64_t cursor_u64(struct cursor *cursor);
/* A cursor over the next `size` bytes. */
struct cursor cursor_part(struct cursor *cursor, size_t size);
bool cursor_copy(struct cursor *cursor, void *bytes, size_t size);
/* Points into the bytes being read. A string with a NUL inside it fails. */
const char *cursor_string(struct cursor *cursor);
/* A new string, or NULL for an empty one. */
char *cursor_optional_string(struct cursor *cursor);
void cursor_strings(struct cursor *cursor, struct string_list *list);
