#include "lib/context/exclusions.h"

#include <fnmatch.h>
#include <string.h>

#include "lib/base/buffer.h"
#include "lib/base/path.h"

#define BLANKS " \t"

/* Only a whole name stands for any number of folders, so other uses of two stars are rewritten. */
static void add_name(struct buffer *pattern, const char *name, bool is_last)
{
    bool spans = strncmp(name, "**", 2) == 0 && (name[2] || is_last);
    buffer_add_text(pattern, spans ? "**/" : "");
    buffer_add_text(pattern, name + spans);
    buffer_add_text(pattern, is_last ? "" : "/");
}

void exclusions_add(struct string_list *patterns, const char *line)
{
    line += strspn(line, BLANKS);
    AUTO_BUFFER struct buffer pattern = {0};
    buffer_add_text(&pattern, *line == '!' ? "!" : "/");
    line += *line == '!';
    line += strspn(line, BLANKS);
    size_t length = strlen(line);
    while (length > 0 && strchr(BLANKS, line[length - 1]))
        length--;
    AUTO_FREE char *trimmed = heap_format("%.*s", (int)length, line);
    AUTO_FREE char *clean = path_clean(trimmed);
    for (char *rest = clean + 1, *name; clean[1] && (name = strsep(&rest, "/"));)
        add_name(&pattern, name, !rest);
    if (pattern.length > 1)
        string_list_add(patterns, buffer_text(&pattern));
}

static const char *after_name(const char *path)
{
    path = strchrnul(path, '/');
    return path + (*path == '/');
}

static bool names_match(const char *pattern, const char *path)
{
    AUTO_FREE char *wanted = heap_format("%.*s", (int)strcspn(pattern, "/"), pattern);
    AUTO_FREE char *name = heap_format("%.*s", (int)strcspn(path, "/"), path);
    return fnmatch(wanted, name, 0) == 0;
}

/* Whether it matches the path's first names; or, if `may_go_on`, could match a longer path. */
static bool starts(const char *pattern, const char *path, bool may_go_on)
{
    const char *after_span = NULL, *spanned_to = NULL;
    while (*pattern) {
        if (strncmp(pattern, "**/", 3) == 0) {
            pattern = after_span = pattern + 3;
            spanned_to = path;
        } else if (!*path) {
            return may_go_on;
        } else if (names_match(pattern, path)) {
            pattern = after_name(pattern);
            path = after_name(path);
        } else if (after_span) {
            pattern = after_span;
            path = spanned_to = after_name(spanned_to);
        } else {
            return false;
        }
    }
    return true;
}

bool exclusions_cover(const struct string_list *patterns, const char *path)
{
    for (size_t i = patterns ? patterns->count : 0; i-- > 0;)
        if (starts(patterns->items[i] + 1, path, false))
            return patterns->items[i][0] != '!';
    return false;
}

bool exclusions_may_spare(const struct string_list *patterns, const char *folder)
{
    for (size_t i = 0; patterns && i < patterns->count; i++)
        if (patterns->items[i][0] == '!' && starts(patterns->items[i] + 1, folder, true))
            return true;
    return false;
}
