#include "lib/formats/extents.h"

#include <string.h>

#include "lib/base/digest.h"
#include "lib/base/path.h"

struct path_mark path_mark_of(const char *path)
{
    struct path_mark mark = {0};
    memcpy(mark.hex, digest_of(path, strlen(path)).hex, sizeof mark.hex - 1);
    return mark;
}

void extent_map_encode(const struct extent_map *map, struct buffer *bytes)
{
    for (size_t i = 0; i < map->count; i++) {
        buffer_put_string(bytes, map->extents[i].path);
        buffer_put_u32(bytes, map->extents[i].mode);
        buffer_put_u64(bytes, map->extents[i].offset);
        buffer_put_u64(bytes, map->extents[i].size);
    }
}

bool extent_map_decode(struct cursor *bytes, struct extent_map *map)
{
    while (bytes->left > 0 && !bytes->failed) {
        struct extent *extent = ARRAY_PUSH(map->extents, map->count);
        extent->path = heap_string(cursor_string(bytes));
        extent->mode = cursor_u32(bytes);
        extent->offset = cursor_u64(bytes);
        extent->size = cursor_u64(bytes);
    }
    return cursor_finished(bytes);
}

static int compare(const void *path, const void *extent)
{
    return path_compare(path, ((const struct extent *)extent)->path);
}

const struct extent *extent_map_find(const struct extent_map *map, const char *path)
{
    return map->count ? bsearch(path, map->extents, map->count, sizeof *map->extents, compare)
                      : NULL;
}

void extent_map_free(struct extent_map *map)
{
    for (size_t i = 0; i < map->count; i++)
        free(map->extents[i].path);
    free(map->extents);
    *map = (struct extent_map){0};
}
