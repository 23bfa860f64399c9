/* Where each file and link of an input lies on the input disk. Each has whole blocks to itself, so
 * the offset of a read says which file was read. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"

struct extent {
    char *path; /* relative to the input; for an input that is one file, its name in the guest */
    uint32_t mode;
    uint64_t offset;
    uint64_t size;
};

/* In the order of path_compare. */
struct extent_map {
    struct extent *extents;
    size_t count;
    struct buffer encoded; /* if it was decoded: its paths point into this, and it never changes */
};

/* Stands for a path that was kept from the guest, and does not give its name away. */
struct path_mark {
    char hex[17];
};

struct path_mark path_mark_of(const char *path);

void extent_map_encode(const struct extent_map *map, struct buffer *bytes);
bool extent_map_decode(struct cursor *bytes, struct extent_map *map);
/* NULL if the input has no such file. */
const struct extent *extent_map_find(const struct extent_map *map, const char *path);
void extent_map_free(struct extent_map *map);
