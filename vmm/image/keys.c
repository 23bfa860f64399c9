#include "image/keys.h"

#include <fnmatch.h>
#include <string.h>

#include "base/buffer.h"
#include "image/key_shapes.h"
#include "protocol/withholding.h"

_Static_assert(KEY_SECRET_MOST >= KEY_LOOK_BEHIND + KEY_LOOK_AHEAD, "a token fits in what is kept");

/* The end of the last block, and then this one. */
static char window[KEY_SECRET_MOST + KEY_SEARCH_BLOCK];

uint8_t *key_search_block(void)
{
    return (uint8_t *)window + KEY_SECRET_MOST;
}

#define MAGIC(at, text) \
    { \
        at, text, sizeof(text) - 1 \
    }

static enum holder_kind holder_kind_of(const char *path, struct span head)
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
        if (span_size(head) >= archives[i].at + archives[i].size &&
            memcmp(head.start + archives[i].at, archives[i].bytes, archives[i].size) == 0)
            return HOLDS_ARCHIVE;
    if (span_size(head) > 8 && memcmp(head.start, "PACK\0\0\0\2", 8) == 0)
        return HOLDS_PACK;
    bool is_loose = span_size(head) > 0 && *head.start == 0x78 &&
                    fnmatch("*/objects/[0-9a-f][0-9a-f]/?*", path, 0) == 0;
    return is_loose ? HOLDS_LOOSE_OBJECT : HOLDS_NOTHING;
}

/* As Windows saves text. Its ASCII is every other byte. */
static void search_as_utf16(struct key_search *search, struct span head)
{
    static char narrow[KEY_SEARCH_BLOCK / 2];
    if (span_size(head) < 2 ||
        (memcmp(head.start, "\xff\xfe", 2) != 0 && memcmp(head.start, "\xfe\xff", 2) != 0))
        return;
    struct span text = {narrow, narrow + span_size(head) / 2 - 1};
    for (size_t i = 0; i < span_size(text); i++)
        narrow[i] = head.start[2 * i + (*head.start == '\xff' ? 2 : 3)];
    search->has_secret |= withheld_is_in(search->secrets, text.start, span_size(text));
    search->what = search->what ?: key_find_token(text, text) ?: key_find_setting(search->path, text);
}

/* What starts near a block's end waits for the next, so that nothing is judged by a part of it. */
void key_search_take(struct key_search *search, size_t size, bool is_last)
{
    INVARIANT(is_last ? size <= KEY_SEARCH_BLOCK : size == KEY_SEARCH_BLOCK);
    const char *block = window + KEY_SECRET_MOST;
    struct span text = {search->is_past_head ? window : block, block + size};
    struct span part = {search->is_past_head ? block - KEY_LOOK_AHEAD : block,
                        is_last ? text.end : text.end - KEY_LOOK_AHEAD};
    search->has_secret |= withheld_is_in(search->secrets, text.start, span_size(text));
    search->what = search->what ?: key_find_token(text, part);
    if (!search->is_past_head) {
        search->what = search->what ?: key_find_setting(search->path, text);
        search_as_utf16(search, text);
        search->holds = holder_kind_of(search->path, text);
    }
    search->is_past_head = true;
    if (!is_last)
        memcpy(window, text.end - KEY_SECRET_MOST, KEY_SECRET_MOST);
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

struct key_hit key_hit_of(const struct key_search *search, const char *path)
{
    return (struct key_hit){path, "", search->has_secret ? "the value of a [secret]" : search->what,
                            search->has_secret};
}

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
