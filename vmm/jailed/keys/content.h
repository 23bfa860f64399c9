/* Searches a file that is in memory, and all that it holds if it is an archive. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"

/* docs/keys.md states these. */
enum { NESTING_MAX = 8, UNPACKED_FOR_ANY = 256 << 20, UNPACKED_FOR_EACH_BYTE = 100 };
#define HELD_MAX ((size_t)1 << 30)

#define TOO_LARGE "more than Cordon can search, by its size or its archives within archives"

struct hunt {
    const struct string_list *secrets;
    const char *commit; /* "" outside history */
    struct buffer *hits;
};

/* `path` begins with a slash, and goes before the names within. Hits lack its first `unnamed` bytes
 * and the slash after them. */
void content_search(const struct hunt *hunt, const char *path, size_t unnamed, struct cursor bytes);
