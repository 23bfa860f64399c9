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
    buffer_add(bytes, buffer_bytes(&map->encoded), map->encoded.length);
    for (size_t i = 0; !map->encoded.length && i < map->count; i++) {
        buffer_put_string(bytes, map->extents[i].path);
        buffer_put_u32(bytes, map->extents[i].mode);
        buffer_put_u64(bytes, map->extents[i].offset);
        buffer_put_u64(bytes, map->extents[i].size);
    }
}

bool extent_map_decode(struct cursor *bytes, struct extent_map *map)
{
    size_t size = bytes->left;
    if (!cursor_copy(bytes, buffer_reserve(&map->encoded, size), size))
        return false;
    struct cursor rest = cursor_over(buffer_bytes(&map->encoded), map->encoded.length = size);
    while (rest.left > 0 && !rest.failed) {
        struct extent *extent = ARRAY_PUSH(map->extents, map->count);
        extent->path = (char *)cursor_string(&rest);
        extent->mode = cursor_u32(&rest);
        extent->offset = cursor_u64(&rest);
        extent->size = cursor_u64(&rest);
    }
    return cursor_finished(&rest);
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
    for (size_t i = 0; !map->encoded.length && i < map->count; i++)
        free(map->extents[i].path);
    buffer_free(&map->encoded);
    free(map->extents);
    *map = (struct extent_map){0};
}
