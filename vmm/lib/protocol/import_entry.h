/* One entry of a layer or of a folder. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"

struct layer_entry {
    const char *path;
    const char *hard_link; /* if not "", the entry is only another name for this earlier path */
    const char *target;    /* a symlink's; else "" */
    uint32_t mode;
    uint32_t uid, gid;
    uint32_t major, minor;
    int64_t time;
    uint64_t size;
    struct cursor attributes;
};

struct attribute {
    const char *name;
    struct cursor value;
};

void entry_encode(const struct layer_entry *entry, struct buffer *to);
/* The entry points into the bytes being read. */
bool entry_decode(struct cursor *from, struct layer_entry *entry);

void attribute_encode(const struct attribute *attribute, struct buffer *to);
/* False at the end. */
bool attribute_decode(struct cursor *from, struct attribute *attribute);
