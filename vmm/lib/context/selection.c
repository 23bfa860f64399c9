#include "lib/context/selection.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/context/exclusions.h"
#include "lib/formats/json.h"

#define WILDCARDS "*?["
#define TOP "top" /* for a folder, whose own name is not copied */

enum { LINKS_MAX = 40 };

struct search {
    struct packer *packer;
    int root;
    bool is_literal, keeps_parents;
    size_t dropped_parents; /* those before a /./ */
    size_t found;
};

/* A new string: where `path` leads from `folder`, which has no symlink. NULL if to nothing. */
static char *resolve(const struct search *search, const char *folder, const char *path, int *links)
{
    AUTO_FREE char *reached = heap_string(*path == '/' ? "" : folder);
    AUTO_FREE char *names = heap_string(path);
    for (char *rest = names, *name; reached && (name = strsep(&rest, "/"));) {
        AUTO_FREE char *joined = heap_format("/%s/%s", reached, name);
        AUTO_FREE char *next = path_clean(joined);
        AUTO_FREE char *before = reached;
        struct stat status;
        reached = NULL;
        if (!packer_finds(search->packer, search->root, next + 1, &status))
            break;
        AUTO_CLOSE int link =
            S_ISLNK(status.st_mode) ? packer_open_path(search->root, next + 1, O_PATH) : -1;
        AUTO_FREE char *target = link >= 0 && ++*links <= LINKS_MAX ? read_link(link, "") : NULL;
        if (target)
            reached = resolve(search, before, target, links);
        else if (!S_ISLNK(status.st_mode))
            reached = heap_string(next + 1);
    }
    return reached ? heap_string(reached) : NULL;
}

static char *resolve_written(const struct search *search, const char *path)
{
    return resolve(search, "", path, &(int){0});
}

static bool add_with_parents(struct search *search, const char *written, const char *path)
{
    const char *kept = written;
    for (size_t i = 0; i < search->dropped_parents && *kept; i++)
        kept = strchrnul(kept + 1, '/');
    for (const char *end = kept; *end; end = strchrnul(end + 1, '/')) {
        AUTO_FREE char *above = heap_format("%.*s", (int)(end - written), written);
        AUTO_FREE char *folder = resolve_written(search, above);
        AUTO_FREE char *name = heap_format(TOP "%.*s", (int)(end - kept), kept);
        if (!packer_add_entry(search->packer, search->root, folder ?: "", name))
            return false;
    }
    AUTO_FREE char *name = heap_format(TOP "%s", kept);
    return (*kept && exclusions_cover(search->packer->excluded, kept + 1)) ||
           packer_add_tree(search->packer, search->root, path, name);
}

static bool add_match(struct search *search, const char *written, const char *path)
{
    struct stat status = {0};
    search->found++;
    if (search->keeps_parents)
        return add_with_parents(search, written, path);
    packer_finds(search->packer, search->root, path, &status);
    if (S_ISDIR(status.st_mode))
        return packer_add_tree(search->packer, search->root, path, TOP);
    return exclusions_cover(search->packer->excluded, path_name(written)) ||
           packer_add_tree(search->packer, search->root, path, path_name(written));
}

/* `written` is what has been matched so far, and `pattern` the rest; each starts with a slash. */
static bool add_matches(struct search *search, const char *written, const char *pattern)
{
    AUTO_FREE char *path = resolve_written(search, written);
    if (!path || !*pattern)
        return !path || add_match(search, written, path);
    const char *rest = strchrnul(pattern + 1, '/');
    AUTO_FREE char *wanted = heap_format("%.*s", (int)(rest - pattern - 1), pattern + 1);
    AUTO_STRINGS struct string_list names = {0};
    bool is_plain = search->is_literal || !strpbrk(wanted, WILDCARDS);
    bool spans = search->keeps_parents && strcmp(wanted, "**") == 0;
    if (is_plain)
        string_list_add(&names, wanted);
    else if (!spans || *rest)
        packer_list(search->root, path, &names);
    if (spans && !add_matches(search, written, rest))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = heap_format("%s/%s", written, names.items[i]);
        AUTO_FREE char *own = path_join(path, names.items[i]);
        struct stat status;
        bool matches = spans ? packer_finds(search->packer, search->root, own, &status) &&
                                   S_ISDIR(status.st_mode)
                             : is_plain || fnmatch(wanted, names.items[i], 0) == 0;
        if (matches && !add_matches(search, inner, spans ? pattern : rest))
            return false;
    }
    return true;
}

static size_t names_before_pivot(const char *path)
{
    const char *pivot = strstr(path, "/./");
    AUTO_FREE char *before = heap_format("%.*s", pivot ? (int)(pivot - path) : 0, path);
    AUTO_FREE char *clean = path_clean(before);
    size_t count = 0;
    for (const char *at = clean; at[1]; at++)
        count += *at == '/';
    return count;
}

bool selection_pack(struct packer *packer, int root, const json_t *selection)
{
    const char *path = record_text(selection, "path");
    const json_t *patterns = json_object_get(selection, "exclude");
    AUTO_STRINGS struct string_list excluded = {0};
    for (size_t i = 0; i < json_array_size(patterns); i++)
        exclusions_add(&excluded, json_string_value(json_array_get(patterns, i)) ?: "");
    struct search search = {packer,
                            root,
                            json_is_true(json_object_get(selection, "literal")),
                            json_is_true(json_object_get(selection, "parents")),
                            names_before_pivot(path),
                            0};
    AUTO_FREE char *clean = path_clean(path);
    packer->excluded = &excluded;
    bool packed = add_matches(&search, "", clean[1] ? clean : "");
    packer->excluded = NULL;
    if (!packed || search.found > 0 || (!search.is_literal && strpbrk(path, WILDCARDS)))
        return packed;
    return fail(packer->error, "%s is not in the %s", path,
                packer->kind == PACKER_OF_CONTEXT
                    ? "build's context, or .dockerignore leaves it out; check its path"
                    : "stage or image that it is taken from; check its path");
}
