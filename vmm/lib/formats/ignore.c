#include "lib/formats/ignore.h"

#include <fnmatch.h>
#include <string.h>

#include "lib/base/path.h"

static const char *next_part(const char *text)
{
    const char *slash = strchr(text, '/');
    return slash ? slash + 1 : text + strlen(text);
}

static bool is_any_folders(const char *pattern)
{
    size_t stars = strspn(pattern, "*");
    return stars >= 2 && (pattern[stars] == '/' || pattern[stars] == '\0');
}

static bool part_matches(const char *pattern, const char *path)
{
    AUTO_FREE char *glob = heap_format("%.*s", (int)strcspn(pattern, "/"), pattern);
    AUTO_FREE char *name = heap_format("%.*s", (int)strcspn(path, "/"), path);
    return fnmatch(glob, name, 0) == 0;
}

/* Only the latest ** is ever retried, so a hostile pattern cannot take exponential time. */
static bool parts_match(const char *pattern, const char *path)
{
    const char *retry_pattern = NULL;
    const char *retry_path = NULL;
    while (*path) {
        if (is_any_folders(pattern)) {
            retry_pattern = pattern = next_part(pattern);
            retry_path = path;
            if (!*pattern)
                return true;
        } else if (*pattern && part_matches(pattern, path)) {
            pattern = next_part(pattern);
            path = next_part(path);
        } else if (retry_pattern) {
            pattern = retry_pattern;
            path = retry_path = next_part(retry_path);
        } else {
            return false;
        }
    }
    return !*pattern;
}

static bool matches(const char *pattern, const char *path, bool is_folder)
{
    const char *slash = strchr(pattern, '/');
    if (!*pattern || (pattern[strlen(pattern) - 1] == '/' && !is_folder))
        return false;
    bool anchored = slash && slash[1];
    return parts_match(pattern + (pattern[0] == '/'), anchored ? path : path_name(path));
}

enum ignore_verdict ignore_match(const struct string_list *patterns, const char *path,
                                 bool is_folder)
{
    for (size_t i = patterns->count; i-- > 0;) {
        bool negated = patterns->items[i][0] == '!';
        if (matches(patterns->items[i] + negated, path, is_folder))
            return negated ? IGNORE_INCLUDED : IGNORE_EXCLUDED;
    }
    return IGNORE_UNMATCHED;
}

void ignore_drop_matching(struct string_list *patterns, const char *path, bool is_folder)
{
    for (size_t i = patterns->count; i-- > 0;) {
        char **pattern = &patterns->items[i];
        if (matches(*pattern + (**pattern == '!'), path, is_folder)) {
            free(*pattern);
            memmove(pattern, pattern + 1, (patterns->count-- - i) * sizeof *pattern);
        }
    }
}

void ignore_parse(struct string_list *patterns, const char *text)
{
    static const char mark[] = "\xef\xbb\xbf";
    AUTO_FREE char *copy =
        heap_string(text + (strncmp(text, mark, strlen(mark)) == 0 ? strlen(mark) : 0));
    for (char *rest = copy, *line; (line = strsep(&rest, "\r\n"));) {
        size_t length = strlen(line);
        while (length > 0 && line[length - 1] == ' ' && (length < 2 || line[length - 2] != '\\'))
            line[--length] = '\0';
        if (length > 0 && line[0] != '#')
            string_list_add(patterns, line);
    }
}
