#include "image/keys.h"

#include <string.h>

#include "base/buffer.h"
#include "base/text.h"
#include "image/key_shapes.h"
#include "image/patterns.h"

_Static_assert(KEY_SECRET_MOST >= KEY_LOOK_BEHIND + KEY_LOOK_AHEAD, "a token fits in what is kept");

/* The end of the last block, and then this one. */
static char window[KEY_SECRET_MOST + KEY_SEARCH_BLOCK];

uint8_t *key_search_block(void)
{
    return (uint8_t *)window + KEY_SECRET_MOST;
}

bool secrets_are_in(const struct string_list *secrets, const void *bytes, size_t size)
{
    for (size_t i = 0; secrets && i < secrets->count; i++) {
        size_t length = strlen(secrets->items[i]);
        if (length >= KEY_SECRET_LEAST && memmem(bytes, size, secrets->items[i], length))
            return true;
    }
    return false;
}

/* What starts near a block's end waits for the next, so that nothing is judged by a part of it. */
void key_search_take(struct key_search *search, size_t size, bool is_last)
{
    INVARIANT(is_last ? size <= KEY_SEARCH_BLOCK : size == KEY_SEARCH_BLOCK);
    const char *block = window + KEY_SECRET_MOST;
    struct span text = {search->is_past_head ? window : block, block + size};
    struct span part = {search->is_past_head ? block - KEY_LOOK_AHEAD : block,
                        is_last ? text.end : text.end - KEY_LOOK_AHEAD};
    search->has_secret |= secrets_are_in(search->secrets, text.start, span_size(text));
    search->what = search->what ?: key_find_token(text, part);
    if (!search->is_past_head)
        search->what = search->what ?: key_find_setting(search->path, text);
    search->is_past_head = true;
    if (!is_last)
        memcpy(window, text.end - KEY_SECRET_MOST, KEY_SECRET_MOST);
}

void key_findings_add(struct key_findings *findings, const struct key_search *search,
                      const char *path, bool is_allowed)
{
    if (!search->what && !search->has_secret)
        return;
    struct key_file file = {NULL, search->what, is_allowed ? KEY_ALLOWED : KEY_REFUSED};
    if (search->has_secret)
        file = (struct key_file){NULL, "the value of a [secret]", KEY_IS_SECRET};
    if (++*(file.verdict == KEY_ALLOWED ? &findings->allowed : &findings->refused) > KEY_FILES_MAX)
        return;
    file.path = heap_string(path);
    *ARRAY_PUSH(findings->files, findings->count) = file;
}

static char *remedy_for(const struct key_findings *findings, const struct key_file *file)
{
    AUTO_FREE char *pattern = pattern_for_path(file->path);
    if (findings->is_one_file)
        return file->verdict == KEY_IS_SECRET ? heap_string("take it out of the file")
                                              : heap_format("add `allow = %s`", pattern);
    return file->verdict == KEY_IS_SECRET
               ? heap_format("add `exclude = %s`, as no `allow` lets that in", pattern)
               : heap_format("add `exclude = %s` or `allow = %s`", pattern, pattern);
}

bool key_findings_check(const struct key_findings *findings, struct error *error)
{
    /* The rest of the message, and what the caller puts before it, must fit too. */
    const size_t room = sizeof error->message - 256;
    AUTO_BUFFER struct buffer list = {0};
    uint64_t unnamed = findings->refused;
    for (const struct key_file *file = findings->files; file < findings->files + findings->count;
         file++) {
        AUTO_FREE char *remedy = remedy_for(findings, file);
        AUTO_FREE char *entry = heap_format("; %s has %s: %s", file->path, file->what, remedy);
        if (file->verdict != KEY_ALLOWED && list.length + strlen(entry) <= room) {
            buffer_add_text(&list, entry);
            unnamed--;
        }
    }
    if (findings->refused == 0)
        return true;
    error_set(error, "the task would get what looks like a credential%s", buffer_text(&list));
    if (unnamed)
        error_append(error, "; `cordon explain` lists the other files, %llu in all",
                     (unsigned long long)findings->refused);
    return false;
}

json_t *key_findings_json(const struct key_findings *findings)
{
    if (!findings->searched)
        return json_null();
    json_t *files = json_array();
    for (const struct key_file *file = findings->files; file < findings->files + findings->count;
         file++) {
        AUTO_FREE char *path = text_escape(file->path, strlen(file->path), ESCAPE_MALFORMED);
        AUTO_FREE char *pattern = pattern_for_path(file->path);
        json_array_append_new(files, json_pack("{ss ss sb ss}", "path", path, "what", file->what,
                                               "allowed", file->verdict == KEY_ALLOWED, "pattern",
                                               pattern));
    }
    return json_pack("{sI sI so}", "allowed", (json_int_t)findings->allowed, "refused",
                     (json_int_t)findings->refused, "files", files);
}

void key_findings_free(struct key_findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        free(findings->files[i].path);
    free(findings->files);
    *findings = (struct key_findings){0};
}
