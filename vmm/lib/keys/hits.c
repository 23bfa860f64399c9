#include "lib/keys/hits.h"

#include <fnmatch.h>
#include <string.h>

void key_hit_encode(const struct key_hit *hit, struct buffer *bytes)
{
    buffer_put_string(bytes, hit->path);
    buffer_put_string(bytes, hit->commit);
    buffer_put_string(bytes, hit->what);
    buffer_put_u32(bytes, hit->is_secret);
}

struct key_hit key_hit_decode(struct cursor *bytes)
{
    struct key_hit hit;
    hit.path = cursor_string(bytes);
    hit.commit = cursor_string(bytes);
    hit.what = cursor_string(bytes);
    hit.is_secret = cursor_u32(bytes);
    return hit;
}

/* clang-format off */
#define MAGIC(at, text) {at, text, sizeof(text) - 1}
/* clang-format on */

enum holder_kind holder_kind_of(const char *path, const void *head, size_t size)
{
    static const struct {
        size_t at;
        const char *bytes;
        size_t size;
    } archives[] = {
        MAGIC(0, "PK\3\4"),
        MAGIC(0, "\x1f\x8b\x08"),
        MAGIC(4, "1AY&SY"), /* bzip2 */
        MAGIC(0, "\3757zXZ\0"),
        MAGIC(0, "\x28\xb5\x2f\xfd"), /* zstd */
        MAGIC(0, "\x04\x22\x4d\x18"), /* LZ4 */
        MAGIC(0, "7z\xbc\xaf\x27\x1c"),
        MAGIC(0, "Rar!\x1a\x07"),
        MAGIC(0, "!<arch>\ndebian"),
        MAGIC(257, "ustar"),
        MAGIC(4, " git bundle\n"),
    };
    for (size_t i = 0; i < COUNT_OF(archives); i++)
        if (size >= archives[i].at + archives[i].size &&
            memcmp((const char *)head + archives[i].at, archives[i].bytes, archives[i].size) == 0)
            return HOLDS_ARCHIVE;
    if (size > 8 && memcmp(head, "PACK\0\0\0\2", 8) == 0)
        return HOLDS_PACK;
    bool is_loose = size > 0 && *(const char *)head == 0x78 &&
                    fnmatch("*/objects/[0-9a-f][0-9a-f]/?*", path, 0) == 0;
    return is_loose ? HOLDS_LOOSE_OBJECT : HOLDS_NOTHING;
}

void key_holders_add(struct key_holders *holders, enum holder_kind kind, const char *path,
                     const char *location, const struct digest *digest)
{
    *ARRAY_PUSH(holders->items, holders->count) =
        (struct key_holder){kind, heap_string(path), heap_string(location), *digest};
}

void key_holders_free(struct key_holders *holders)
{
    for (size_t i = 0; i < holders->count; i++) {
        free(holders->items[i].path);
        free(holders->items[i].location);
    }
    free(holders->items);
    *holders = (struct key_holders){0};
}
