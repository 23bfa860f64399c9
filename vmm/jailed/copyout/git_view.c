#include "jailed/copyout/git_view.h"

#include <string.h>
#include <sys/stat.h>

#include "lib/formats/ignore.h"
#include "lib/protocol/tree.h"

#define BLANKS " \t"

/* A larger file of rules counts as empty, which leaves nothing out. */
enum { RULES_SIZE_MAX = 1 << 20 };

struct parsed {
    struct string_list lines;
    struct git_index index;
    bool is_index;
};

void git_view_close(struct git_view *view)
{
    for (size_t i = 0; i < view->side->map.count; i++) {
        if (view->parsed[i]) {
            string_list_free(&view->parsed[i]->lines);
            git_index_drop(&view->parsed[i]->index);
        }
        free(view->parsed[i]);
    }
    free((void *)view->parsed);
}

/* `folder` is the length of the start of `path` that is a folder's, with its slash. */
static const struct extent *file_in(const struct git_view *view, const char *path, size_t folder,
                                    const char *name)
{
    AUTO_FREE char *whole = heap_format("%.*s%s", (int)folder, path, name);
    const struct extent *file = extent_map_find(&view->side->map, whole);
    return file && S_ISREG(file->mode) ? file : NULL;
}

static bool take_index(const struct git_view *view, const struct extent *file,
                       struct git_index *index)
{
    AUTO_BUFFER struct buffer content = {0};
    return side_read(view->side, file, &content, &(struct error){0}) &&
           git_index_take(index, cursor_over(buffer_bytes(&content), content.length));
}

/* A split index has most of its entries in the files sharedindex.ID, which sort after it. */
static bool take_indexes(const struct git_view *view, const struct extent *file,
                         struct git_index *index)
{
    const struct extent_map *map = &view->side->map;
    size_t folder = strlen(file->path) - strlen("index");
    for (const struct extent *other = file + 1;
         other < map->extents + map->count && strncmp(other->path, file->path, folder) == 0;
         other++)
        if (strncmp(other->path + folder, "sharedindex.", strlen("sharedindex.")) == 0)
            take_index(view, other, index);
    return take_index(view, file, index);
}

static const struct parsed *parse(struct git_view *view, const struct extent *file, bool as_index)
{
    static const struct parsed nothing;
    AUTO_BUFFER struct buffer content = {0};
    if (!file)
        return &nothing;
    struct parsed **parsed = &view->parsed[file - view->side->map.extents];
    if (*parsed)
        return *parsed;
    *parsed = heap_zeroed(sizeof **parsed);
    if (as_index)
        (*parsed)->is_index = take_indexes(view, file, &(*parsed)->index);
    else if (file->size <= RULES_SIZE_MAX &&
             side_read(view->side, file, &content, &(struct error){0}))
        ignore_parse(&(*parsed)->lines, buffer_text(&content));
    return *parsed;
}

static const struct string_list *rules_in(struct git_view *view, const char *path, size_t folder,
                                          const char *name)
{
    return &parse(view, file_in(view, path, folder, name), false)->lines;
}

static const struct git_index *index_in(struct git_view *view, const char *path, size_t folder)
{
    const struct parsed *parsed = parse(view, file_in(view, path, folder, ".git/index"), true);
    return parsed->is_index ? &parsed->index
           : view->earlier  ? index_in(view->earlier, path, folder)
                            : NULL;
}

struct git_view git_view_open(const struct side *side, struct git_view *earlier)
{
    struct git_view view = {side, earlier, heap_zeroed((side->map.count + 1) * sizeof(void *)),
                            NULL};
    view.top_index = index_in(&view, "", 0);
    return view;
}

static bool is_repository(const struct git_view *view, const char *path, size_t folder)
{
    return folder == 0 || file_in(view, path, folder, ".git") ||
           file_in(view, path, folder, ".git/HEAD");
}

/* Asks about each folder on the way to the file; for each, the nearest rules decide. */
struct standing git_view_judge(struct git_view *view, const char *path)
{
    struct level {
        const struct string_list *patterns;
        size_t start;
    } levels[TREE_DEPTH_MAX + 2];
    const struct git_index *index = NULL;
    struct standing standing = {0};
    for (size_t start = 0, end = 0, count = 0, top = 0; path[end] && !standing.ignored;
         start = end + 1) {
        end = start + strcspn(path + start, "/");
        if (is_repository(view, path, start)) {
            index = index_in(view, path, top = start);
            standing =
                (struct standing){index ? git_index_lookup(index, path + top) : NULL, 0, index};
            levels[0] = (struct level){rules_in(view, path, top, ".git/info/exclude"), top};
            count = 1;
        }
        if (standing.tracked || count == COUNT_OF(levels))
            break;
        levels[count++] = (struct level){rules_in(view, path, start, ".gitignore"), start};
        AUTO_FREE char *prefix = heap_format("%.*s", (int)end, path);
        enum ignore_verdict verdict = IGNORE_UNMATCHED;
        for (size_t i = count; i-- > 0 && verdict == IGNORE_UNMATCHED;)
            verdict = ignore_match(levels[i].patterns, prefix + levels[i].start, path[end] == '/');
        /* A submodule is a folder that the index lists. */
        if (verdict == IGNORE_EXCLUDED &&
            !(path[end] && index && git_index_lookup(index, prefix + top) &&
              is_repository(view, path, end + 1)))
            standing.ignored = end;
    }
    return standing;
}

bool git_view_tracks(struct git_view *view, const char *path)
{
    return view->top_index && git_index_lookup(view->top_index, path);
}

/* `binary` is the one macro that git itself has. */
static void apply_line(const char *line, const char *path, const char *name, char **value)
{
    AUTO_FREE char *copy = heap_string(line + strspn(line, BLANKS));
    char *rest = copy, *pattern = strsep(&rest, BLANKS);
    if (ignore_match(&(struct string_list){&pattern, 1}, path, false) != IGNORE_EXCLUDED)
        return;
    for (char *word; (word = strsep(&rest, BLANKS));) {
        const char *setting = strcmp(word, "binary") == 0 ? "-text" : word;
        const char *own = setting + (*setting == '-' || *setting == '!'),
                   *equals = strchrnul(own, '=');
        if (strncmp(own, name, (size_t)(equals - own)) != 0 || name[equals - own])
            continue;
        free(*value);
        *value = *setting == '!' ? NULL
                                 : heap_string(*setting == '-' ? "false"
                                               : *equals       ? equals + 1
                                                               : "true");
    }
}

char *git_view_attribute(struct git_view *view, const char *path, const char *name)
{
    char *value = NULL;
    for (const char *rest = path; rest; rest = tree_path_in_item(rest)) {
        const struct string_list *lines =
            rules_in(view, path, (size_t)(rest - path), ".gitattributes");
        for (size_t i = 0; i < lines->count; i++)
            apply_line(lines->items[i], rest, name, &value);
    }
    const struct string_list *overriding = rules_in(view, "", 0, ".git/info/attributes");
    for (size_t i = 0; i < overriding->count; i++)
        apply_line(overriding->items[i], path, name, &value);
    return value;
}
