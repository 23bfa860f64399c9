#include "jailed/import/tree.h"

#include <search.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/protocol/import.h"

#define OPAQUE WHITEOUT WHITEOUT ".opq"
#define SMALLER "; make the image smaller"
#define REBUILD "; the image is broken or hostile, so make it again"

enum { SYMLINKS_MAX = 40 };

struct walk {
    struct tree *tree;
    bool make; /* the folders that are missing */
    unsigned symlinks;
    struct error *error;
    bool failed;
};

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct name *)left)->text, ((const struct name *)right)->text);
}

static struct name *find_name(const struct node *folder, const char *text)
{
    struct name **found = tfind(&(struct name){.text = text}, &folder->names, compare_names);
    return found ? *found : NULL;
}

static void collect_name(const void *item, VISIT visit, void *list)
{
    struct names *names = list;
    if (visit == postorder || visit == leaf) {
        names->items = heap_grow(names->items, names->count, sizeof(struct name *));
        names->items[names->count++] = *(struct name *const *)item;
    }
}

struct names folder_names(const struct node *folder)
{
    struct names names = {0};
    twalk_r(folder->names, collect_name, &names);
    return names;
}

struct tree *tree_new(void)
{
    struct tree *tree = heap_zeroed(sizeof *tree);
    tree->root.mode = S_IFDIR | 0755;
    return tree;
}

static bool count_entry(struct tree *tree, uint64_t bytes, size_t metadata, struct error *error)
{
    if (++tree->entries > IMPORT_ENTRIES_MAX)
        return fail(error, "the image has more than %d entries" SMALLER, IMPORT_ENTRIES_MAX);
    if (bytes > IMPORT_BYTES_MAX - tree->bytes)
        return fail(error, "the image holds more than %s" SMALLER,
                    size_text(IMPORT_BYTES_MAX).text);
    tree->bytes += bytes;
    tree->metadata += metadata;
    return tree->metadata <= IMPORT_METADATA_MAX ||
           fail(error, "the image's names and attributes take more than %s" SMALLER,
                size_text(IMPORT_METADATA_MAX).text);
}

bool tree_count(struct tree *tree, const struct layer_entry *entry, const char *name,
                struct error *error)
{
    return count_entry(tree, entry->size,
                       strlen(name) + strlen(entry->target) + entry->attributes.left, error);
}

static void touch(const struct tree *tree, struct name *name)
{
    for (; name && name->layer != tree->layer; name = name->folder->self)
        name->layer = tree->layer;
}

static bool put_name(struct tree *tree, struct node *folder, const char *text, struct node *node,
                     struct error *error)
{
    if (strlen(text) > NAME_MAX)
        return fail(error, "it has a name of more than %d bytes" REBUILD, NAME_MAX);
    if (folder->depth >= IMPORT_DEPTH_MAX)
        return fail(error, "it lies more than %d folders deep" REBUILD, IMPORT_DEPTH_MAX);
    struct name *name = find_name(folder, text);
    if (!name) {
        name = heap_zeroed(sizeof *name + strlen(text) + 1);
        name->text = memcpy(name + 1, text, strlen(text) + 1);
        name->folder = folder;
        if (!tsearch(name, &folder->names, compare_names))
            return fail(error, "the host is out of memory");
    }
    name->node = node;
    if (S_ISDIR(node->mode)) {
        node->self = name;
        node->depth = folder->depth + 1;
    }
    touch(tree, name);
    return true;
}

static struct node *stop(struct walk *walk, const char *cause)
{
    error_set(walk->error, "%s" REBUILD, cause);
    walk->failed = true;
    return NULL;
}

static struct node *make_folder(struct walk *walk, struct node *parent, const char *text)
{
    struct node *folder = heap_zeroed(sizeof *folder);
    folder->mode = S_IFDIR | 0755;
    walk->failed = !count_entry(walk->tree, 0, strlen(text), walk->error) ||
                   !put_name(walk->tree, parent, text, folder, walk->error);
    return walk->failed ? NULL : folder;
}

/* Follows every symlink. NULL if the path leads nowhere, or if the walk has failed. */
static struct node *follow(struct walk *walk, struct node *at, const char *path)
{
    AUTO_FREE char *copy = heap_string(path);
    if (*path == '/')
        at = &walk->tree->root;
    for (char *rest = copy, *text; at && (text = strsep(&rest, "/"));) {
        if (!S_ISDIR(at->mode))
            return NULL;
        if (!*text || strcmp(text, ".") == 0)
            continue;
        if (strcmp(text, "..") == 0) {
            at = at->self ? at->self->folder : stop(walk, "it points outside the image's root");
            continue;
        }
        struct name *name = find_name(at, text);
        if (!name)
            at = walk->make ? make_folder(walk, at, text) : NULL;
        else if (!S_ISLNK(name->node->mode))
            at = name->node;
        else if (++walk->symlinks > SYMLINKS_MAX)
            at = stop(walk, "it lies behind a loop of symlinks");
        else
            at = follow(walk, at, name->node->target);
    }
    return at;
}

/* path_clean would drop a ".." at the top without a word. */
static bool climbs_out(const char *path)
{
    int depth = 0;
    for (size_t length; *path && depth >= 0; path += length) {
        path += strspn(path, "/");
        length = strcspn(path, "/");
        if (length == 2 && strncmp(path, "..", 2) == 0)
            depth--;
        else if (length > 1 || (length == 1 && *path != '.'))
            depth++;
    }
    return depth < 0;
}

/* Returns the folder that holds a path's last name, and a copy of that name: "" for the root. */
static struct node *find_folder(struct walk *walk, const char *path, char **last)
{
    if (climbs_out(path))
        return stop(walk, "it points outside the image's root");
    if (strlen(path) >= PATH_MAX)
        return stop(walk, "its path is too long");
    AUTO_FREE char *clean = path_clean(path);
    AUTO_FREE char *parent = path_parent(clean);
    *last = heap_string(path_name(clean));
    struct node *folder = follow(walk, &walk->tree->root, parent);
    return folder && S_ISDIR(folder->mode) ? folder : NULL;
}

static struct node *find_link_target(struct tree *tree, const char *path, struct error *error)
{
    struct walk walk = {.tree = tree, .error = error};
    AUTO_FREE char *last = NULL;
    struct node *folder = find_folder(&walk, path, &last);
    struct name *name = folder ? find_name(folder, last) : NULL;
    if (name && !S_ISDIR(name->node->mode))
        return name->node;
    if (!walk.failed)
        stop(&walk, "there is no such file");
    error_prepend(error, "a hard link to %.200s", path);
    return NULL;
}

static void describe(struct node *node, const struct layer_entry *entry)
{
    size_t size = entry->attributes.left;
    node->mode = S_ISLNK(entry->mode) ? S_IFLNK | 0777 : entry->mode;
    node->uid = entry->uid;
    node->gid = entry->gid;
    node->time = (uint32_t)MIN(MAX(entry->time, 0), UINT32_MAX);
    node->attributes =
        cursor_over(size ? memcpy(heap_zeroed(size), entry->attributes.bytes, size) : NULL, size);
    if (S_ISLNK(entry->mode))
        node->target = heap_string(entry->target);
    if (S_ISCHR(entry->mode) || S_ISBLK(entry->mode))
        node->device =
            (entry->minor & 0xff) | (entry->major & 0xfff) << 8 | (entry->minor & ~0xffU) << 12;
}

struct node *tree_add(struct tree *tree, const struct layer_entry *entry, struct error *error)
{
    struct walk walk = {.tree = tree, .make = true, .error = error};
    AUTO_FREE char *last = NULL;
    struct node *folder = find_folder(&walk, entry->path, &last);
    if (!folder)
        return walk.failed ? NULL : stop(&walk, "it lies beneath something that is not a folder");
    if (!tree_count(tree, entry, last, error))
        return NULL;
    bool is_folder = S_ISDIR(entry->mode) && !*entry->hard_link;
    if (!*last && !is_folder)
        return stop(&walk, "the root is not a folder");
    if (!*last) {
        describe(folder, entry);
        return folder;
    }
    struct node *node;
    if (*entry->hard_link) {
        node = find_link_target(tree, entry->hard_link, error);
    } else if (S_ISLNK(entry->mode) && (!*entry->target || strlen(entry->target) >= PATH_MAX)) {
        node = stop(&walk, "its target is empty or too long");
    } else {
        struct name *old = find_name(folder, last);
        node = is_folder && old && S_ISDIR(old->node->mode) ? old->node : heap_zeroed(sizeof *node);
        describe(node, entry);
    }
    return node && put_name(tree, folder, last, node, error) ? node : NULL;
}

static void hide(const struct tree *tree, struct name *name);

static void hide_within(const struct tree *tree, struct node *folder)
{
    if (folder->cleared_in == tree->layer)
        return;
    folder->cleared_in = tree->layer;
    struct names names = folder_names(folder);
    for (size_t i = 0; i < names.count; i++)
        hide(tree, names.items[i]);
    free(names.items);
}

static void hide(const struct tree *tree, struct name *name)
{
    if (name->layer != tree->layer)
        tdelete(name, &name->folder->names, compare_names);
    else if (S_ISDIR(name->node->mode))
        hide_within(tree, name->node);
}

bool tree_add_whiteout(struct tree *tree, const struct layer_entry *entry, struct error *error)
{
    struct walk walk = {.tree = tree, .error = error};
    AUTO_FREE char *last = NULL;
    if (!count_entry(tree, 0, 0, error))
        return false;
    struct node *folder = find_folder(&walk, entry->path, &last);
    if (!folder)
        return !walk.failed;
    const char *hidden = last + strlen(WHITEOUT);
    if (!*hidden || strcmp(hidden, ".") == 0 || strcmp(hidden, "..") == 0)
        return fail(error, "this whiteout points outside its folder" REBUILD);
    struct name *name = find_name(folder, hidden);
    if (strcmp(last, OPAQUE) == 0)
        hide_within(tree, folder);
    else if (name)
        hide(tree, name);
    return true;
}

struct content *tree_find_file(struct tree *tree, const char *path)
{
    struct walk walk = {.tree = tree, .error = &(struct error){""}};
    struct node *node = follow(&walk, &tree->root, path);
    return node && S_ISREG(node->mode) ? &node->content : NULL;
}
