#include "lib/keys/search.h"

#include <string.h>

#include "lib/keys/shapes.h"
#include "lib/protocol/withholding.h"

_Static_assert(KEY_SECRET_MOST >= KEY_LOOK_BEHIND + KEY_LOOK_AHEAD, "a token fits in what is kept");

/* The end of the last block, and then this one. */
static char window[KEY_SECRET_MOST + KEY_SEARCH_BLOCK];

uint8_t *key_search_block(void)
{
    return (uint8_t *)window + KEY_SECRET_MOST;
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
        search->holds = holder_kind_of(search->path, text.start, span_size(text));
    }
    search->is_past_head = true;
    if (!is_last)
        memcpy(window, text.end - KEY_SECRET_MOST, KEY_SECRET_MOST);
}

struct key_hit key_hit_of(const struct key_search *search, const char *path)
{
    return (struct key_hit){path, "", search->has_secret ? "the value of a [secret]" : search->what,
                            search->has_secret};
}
