#include "lib/formats/patterns.h"

#include <string.h>

#include "lib/base/buffer.h"
#include "lib/base/text.h"
#include "lib/formats/ignore.h"

bool patterns_cover(const struct string_list *patterns, const char *path, bool is_folder)
{
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        AUTO_FREE char *folder = heap_format("%.*s", (int)(slash - path), path);
        if (ignore_match(patterns, folder, true) == IGNORE_EXCLUDED)
            return true;
    }
    return ignore_match(patterns, path, is_folder) == IGNORE_EXCLUDED;
}

bool patterns_allow(const struct string_list *patterns, const char *path)
{
    for (size_t i = patterns->count; i-- > 0;) {
        char *pattern = patterns->items[i] + (patterns->items[i][0] == '!');
        if (patterns_cover(&(struct string_list){&pattern, 1}, path, false))
            return pattern == patterns->items[i];
    }
    return false;
}

char *pattern_for_path(const char *path)
{
    AUTO_BUFFER struct buffer pattern = {0};
    bool is_plain = !strchr(path, ' ') && !strstr(path, "\u00a0");
    for (const char *next = path, *end = path + strlen(path); next < end;) {
        uint32_t character = 0;
        size_t length = utf8_decode((const uint8_t *)next, (size_t)(end - next), &character) ?: 1;
        AUTO_FREE char *shown = text_escape(next, length, ESCAPE_CONTROLS);
        /* A policy cannot hold these, so the narrowest class stands for each byte. */
        if (strlen(shown) != length) {
            for (size_t i = 0; i < length; i++)
                buffer_add_text(&pattern, "[![:print:]]");
        } else if (*next == '"' && !is_plain) {
            buffer_add_text(&pattern, "[[:punct:]]");
        } else {
            if (strchr("*?[\\", *next) || (*next == ' ' && next > path && next[-1] == ','))
                buffer_add_text(&pattern, "\\");
            buffer_add(&pattern, next, length);
        }

        next += length;
    }
    return heap_format(is_plain ? "/%s" : "\"/%s\"", buffer_text(&pattern));
}
