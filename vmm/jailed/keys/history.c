/* A password is known by the name of its file, and a refusal names the commit. So the commits are
 * walked first, oldest first, to find each place of each blob. The blobs are then read in the order
 * of their paths, which keeps the bases of their deltas in libgit2's cache. What no commit has is
 * searched last, without a name. */
#include "jailed/keys/history.h"

#include <string.h>

#include "jailed/keys/marks.h"
#include "lib/keys/hits.h"
#include "lib/protocol/tree.h"

enum { PLACES_MAX = 30000000 }; /* a few trees can stand for any number of paths */

struct object {
    git_oid id;
    git_object_t type;
    int64_t time;  /* of a commit */
    unsigned rank; /* among commits of the same second */
};

struct objects {
    struct object *items;
    size_t count;
};

struct place {
    git_oid blob;
    const struct object *commit; /* or NULL */
    char *path;
};

struct walk {
    struct hunt hunt;
    git_odb *store;
    git_repository *repository;
    const struct marks *trees, *blobs; /* the only ones to enter, and to search; NULL for all */
    struct marks seen;
    struct place *places;
    size_t place_count;
};

static bool is_overgrown(const struct walk *walk)
{
    return walk->seen.count > PLACES_MAX;
}

static void visit_tree(struct walk *walk, const git_oid *id, const struct object *commit,
                       struct buffer *path, int depth)
{
    git_tree *tree;
    if (depth > TREE_DEPTH_MAX || git_tree_lookup(&tree, walk->repository, id) != 0)
        return;
    marks_add(&walk->seen, id, "");
    for (size_t i = 0, length = path->length; i < git_tree_entrycount(tree) && !is_overgrown(walk);
         i++, path->length = length) {
        const git_tree_entry *entry = git_tree_entry_byindex(tree, i);
        const git_oid *inner = git_tree_entry_id(entry);
        bool is_tree = git_tree_entry_type(entry) == GIT_OBJECT_TREE;
        const struct marks *wanted = is_tree ? walk->trees : walk->blobs;
        buffer_add_text(path, "/");
        buffer_add_text(path, git_tree_entry_name(entry));
        if (git_tree_entry_type(entry) == GIT_OBJECT_COMMIT ||
            (wanted && !marks_have(wanted, inner)) ||
            !marks_add(&walk->seen, inner, buffer_text(path)))
            continue;
        if (is_tree) {
            visit_tree(walk, inner, commit, path, depth + 1);
            continue;
        }
        marks_add(&walk->seen, inner, "");
        *ARRAY_PUSH(walk->places, walk->place_count) =
            (struct place){*inner, commit, heap_string(buffer_text(path))};
    }
    git_tree_free(tree);
}

static int by_time(const void *left, const void *right)
{
    const struct object *one = left, *other = right;
    return (one->time > other->time) - (one->time < other->time)
               ?: (int)one->rank - (int)other->rank;
}

static int by_path_and_time(const void *left, const void *right)
{
    const struct place *one = left, *other = right;
    return strcmp(one->path, other->path)
               ?: (one->commit && other->commit ? by_time(one->commit, other->commit)
                                                : !one->commit - !other->commit);
}

/* Returns whether anything was found. */
static bool search_object(struct walk *walk, const git_oid *id, const struct object *commit,
                          const char *path)
{
    size_t before = walk->hunt.hits->length, size;
    char hex[GIT_OID_HEXSZ + 1];
    git_object_t type;
    git_odb_object *object;
    walk->hunt.commit = commit ? git_oid_tostr(hex, sizeof hex, &commit->id) : "";
    if (git_odb_read_header(&size, &type, walk->store, id) == 0 && size > HELD_MAX) {
        key_hit_encode(&(struct key_hit){path + 1, walk->hunt.commit, TOO_LARGE, false},
                       walk->hunt.hits);
    } else if (git_odb_read(&object, walk->store, id) == 0) {
        content_search(&walk->hunt, path, 0,
                       cursor_over(git_odb_object_data(object), git_odb_object_size(object)));
        git_odb_object_free(object);
    }
    walk->hunt.commit = "";
    return walk->hunt.hits->length > before;
}

/* A script or a rebase makes many commits in a second. Each comes after its parent. */
static unsigned rank_in_second(const git_commit *commit, unsigned most)
{
    git_commit *parent;
    if (most == 0 || git_commit_parent(&parent, commit, 0) != 0)
        return 0;
    bool is_tied = git_commit_time(parent) == git_commit_time(commit);
    unsigned rank = is_tied ? 1 + rank_in_second(parent, most - 1) : 0;
    git_commit_free(parent);
    return rank;
}

static void learn_types_and_times(struct walk *walk, struct objects *objects)
{
    for (struct object *each = objects->items; each < objects->items + objects->count; each++) {
        git_commit *commit;
        git_odb_read_header(&(size_t){0}, &each->type, walk->store, &each->id);
        if (each->type == GIT_OBJECT_COMMIT &&
            git_commit_lookup(&commit, walk->repository, &each->id) == 0) {
            each->time = git_commit_time(commit);
            each->rank = rank_in_second(commit, 256);
            git_commit_free(commit);
        }
    }
    if (objects->count > 0)
        qsort(objects->items, objects->count, sizeof *objects->items, by_time);
}

static void search_named(struct walk *walk, struct objects *objects)
{
    AUTO_BUFFER struct buffer path = {0};
    const struct object *end = objects->items + objects->count;
    git_commit *commit;
    learn_types_and_times(walk, objects);
    for (const struct object *each = objects->items; each < end; each++) {
        if (each->type == GIT_OBJECT_COMMIT &&
            git_commit_lookup(&commit, walk->repository, &each->id) == 0) {
            visit_tree(walk, git_commit_tree_id(commit), each, &path, 0);
            git_commit_free(commit);
        }
    }
    for (const struct object *each = objects->items; each < end; each++)
        if (each->type == GIT_OBJECT_TREE && !marks_have(&walk->seen, &each->id))
            visit_tree(walk, &each->id, NULL, &path, 0);
    if (walk->place_count > 0)
        qsort(walk->places, walk->place_count, sizeof *walk->places, by_path_and_time);
    /* One hit for a file is enough, unless a later one may be of a secret. */
    const char *reported = "";
    for (const struct place *place = walk->places; place < walk->places + walk->place_count;
         place++)
        if ((walk->hunt.secrets->count > 0 || strcmp(place->path, reported) != 0) &&
            search_object(walk, &place->blob, place->commit, place->path))
            reported = place->path;
    while (walk->place_count > 0)
        free(walk->places[--walk->place_count].path);
}

static int add_object(const git_oid *id, void *objects)
{
    struct objects *list = objects;
    *ARRAY_PUSH(list->items, list->count) = (struct object){.id = *id, .type = GIT_OBJECT_INVALID};
    return 0;
}

static bool search_nameless(struct walk *walk, const struct object *object)
{
    bool is_commit = object->type == GIT_OBJECT_COMMIT;
    AUTO_FREE char *name = is_commit
                               ? heap_string("/(the message)")
                               : heap_format("/(git's object %.12s)", git_oid_tostr_s(&object->id));
    return search_object(walk, &object->id, is_commit ? object : NULL, name);
}

/* A blob may be named only by the commits of another pack, as in a partial clone. That walk is made
 * only for a blob in which something was found. */
static void search_the_rest(struct walk *walk, const struct objects *objects)
{
    AUTO_MARKS struct marks strays = {0};
    const struct object *end = objects->items + objects->count;
    for (const struct object *each = objects->items; each < end; each++) {
        size_t before = walk->hunt.hits->length;
        if (marks_have(&walk->seen, &each->id) || !search_nameless(walk, each) ||
            each->type != GIT_OBJECT_BLOB)
            continue;
        walk->hunt.hits->length = before;
        marks_add(&strays, &each->id, "");
    }
    if (strays.count == 0)
        return;
    struct objects all = {0};
    marks_free(&walk->seen);
    walk->seen = (struct marks){0};
    walk->trees = NULL;
    walk->blobs = &strays;
    git_odb_foreach(walk->store, add_object, &all);
    search_named(walk, &all);
    for (const struct object *each = objects->items; each < end; each++)
        if (marks_have(&strays, &each->id) && !marks_have(&walk->seen, &each->id))
            search_nameless(walk, each);
    walk->blobs = NULL;
    free(all.items);
}

/* Other packs have their own turn, so only these objects' trees are entered. */
static bool search_objects(const struct hunt *hunt, struct objects *objects)
{
    AUTO_MARKS struct marks own = {0};
    struct walk walk = {*hunt, .trees = &own};
    bool can_read = git_odb_open(&walk.store, ".") == 0 &&
                    git_repository_wrap_odb(&walk.repository, walk.store) == 0;
    for (size_t i = 0; i < objects->count; i++)
        marks_add(&own, &objects->items[i].id, "");
    if (can_read) {
        search_named(&walk, objects);
        search_the_rest(&walk, objects);
    }
    if (is_overgrown(&walk))
        key_hit_encode(&(struct key_hit){"", "", TOO_LARGE, false}, hunt->hits);
    git_repository_free(walk.repository);
    git_odb_free(walk.store);
    marks_free(&walk.seen);
    free(walk.places);
    return can_read;
}

bool history_search_pack(const struct hunt *hunt, const char *name)
{
    AUTO_FREE char *index = heap_format("pack/%.*sidx", (int)(strlen(name) - strlen("pack")), name);
    struct objects objects = {0};
    git_odb *alone = NULL;
    git_odb_backend *pack;
    git_odb_object *first = NULL;
    /* Only reading an object compares the pack with its index. */
    bool searched = git_odb_new(&alone) == 0 && git_odb_backend_one_pack(&pack, index) == 0 &&
                    git_odb_add_backend(alone, pack, 1) == 0 &&
                    git_odb_foreach(alone, add_object, &objects) == 0 && objects.count > 0 &&
                    git_odb_read(&first, alone, &objects.items->id) == 0 &&
                    search_objects(hunt, &objects);
    git_odb_object_free(first);
    git_odb_free(alone);
    free(objects.items);
    return searched;
}

bool history_search_loose(const struct hunt *hunt, const struct string_list *ids)
{
    struct objects objects = {0};
    git_oid id;
    for (size_t i = 0; i < ids->count; i++)
        if (git_oid_fromstr(&id, ids->items[i]) == 0)
            add_object(&id, &objects);
    bool searched = search_objects(hunt, &objects);
    free(objects.items);
    return searched;
}
