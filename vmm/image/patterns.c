#include "image/patterns.h"

#include <string.h>

#include "base/buffer.h"
#include "base/text.h"
#include "image/ignore.h"

bool patterns_cover(const struct string_list *patterns, const char *path, bool is_folder)
{
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        AUTO_FREE char *folder = heap_format("%.*s", (int)(slash - path), path);
        if (ignore_match(patterns, folder, true) == IGNORE_EXCLUDED)
            return true;
    }
    return ignore_match(patterns, path, is_folder) == IGNORE_EXCLUDED;
}

char *pattern_for_path(const char *path)
{
    AUTO_BUFFER struct buffer pattern = {0};
    bool is_plain = true;
    for (const char *next = path, *end = path + strlen(path); next < end;) {
        uint32_t character = 0;
        size_t length = utf8_decode((const uint8_t *)next, (size_t)(end - next), &character) ?: 1;
        AUTO_FREE char *shown = text_escape(next, length, ESCAPE_CONTROLS);
        /* A policy cannot hold these, so a wildcard stands for each byte. */
        if (strlen(shown) != length || *next == '"') {
            buffer_add(&pattern, "????", length);
        } else {
            if (strchr("*?[\\", *next) || (*next == ' ' && next > path && next[-1] == ','))
                buffer_add_text(&pattern, "\\");
            buffer_add(&pattern, next, length);
        }
        is_plain &= character != ' ' && character != 0xa0;
        next += length;
    }
    return heap_format(is_plain ? "/%s" : "\"/%s\"", buffer_text(&pattern));
}
