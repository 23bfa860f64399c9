#include "host/inputs/holders.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <string.h>

#include "host/inputs/keys_helper.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/formats/patterns.h"

enum { LOOSE_NAME_LENGTH = 38 };

struct searcher {
    const struct input_source *source;
    bool is_apart;
    struct key_findings *findings;
    struct error *error;
    int cache;
    bool has_asked;
    json_t *noted; /* so that a file of many versions is named once */
};

/* What is searched, and kept, as one. */
struct unit {
    enum keys_request kind;
    const struct key_holder *first;
    size_t count;
};

static char *grandparent(const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    return path_parent(parent);
}

/* Git's objects that are not where it keeps them, or are of a kind that libgit2 does not know, are
 * searched as an archive is. */
static enum keys_request kind_of(const struct key_holder *holder)
{
    AUTO_FREE char *path = path_join("/", holder->path);
    if (holder->kind == HOLDS_PACK && fnmatch("*/objects/pack/*.pack", path, 0) == 0)
        return KEYS_PACK;
    return holder->kind == HOLDS_LOOSE_OBJECT && strlen(path_name(path)) == LOOSE_NAME_LENGTH
               ? KEYS_LOOSE
               : KEYS_ARCHIVE;
}

static bool share_folder_of_objects(const struct key_holder *one, const struct key_holder *other)
{
    AUTO_FREE char *left = grandparent(one->location), *right = grandparent(other->location);
    return strcmp(left, right) == 0;
}

static struct unit unit_at(const struct key_holder *first, const struct key_holder *end)
{
    struct unit unit = {kind_of(first), first, 1};
    while (unit.kind == KEYS_LOOSE && first + unit.count < end &&
           kind_of(first + unit.count) == KEYS_LOOSE &&
           share_folder_of_objects(first, first + unit.count))
        unit.count++;
    return unit;
}

static void encode_request(const struct searcher *searcher, const struct unit *unit,
                           struct buffer *request)
{
    AUTO_STRINGS struct string_list ids = {0};
    AUTO_FREE char *name = heap_format("/%s", unit->first->path);
    buffer_put_u32(request, unit->kind);
    buffer_put_strings(request, searcher->source->secrets ?: &(struct string_list){0});
    for (size_t i = 0; unit->kind == KEYS_LOOSE && i < unit->count; i++) {
        const char *rest = path_name(unit->first[i].location);
        AUTO_FREE char *id = heap_format("%.2s%s", rest - strlen("00/"), rest);
        string_list_add(&ids, id);
    }
    if (unit->kind == KEYS_LOOSE)
        buffer_put_strings(request, &ids);
    else
        buffer_put_string(request, unit->kind == KEYS_PACK ? path_name(name) : name);
}

static int open_exactly(const char *path, int flags)
{
    return open_resolved(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | flags, 0,
                         RESOLVE_NO_SYMLINKS);
}

/* Each folder of objects has a helper of its own, and all archives share one. */
static bool ask(const struct searcher *searcher, struct keys_helper *for_archives,
                const struct unit *unit, const struct buffer *request, struct buffer *hits)
{
    KEYS_HELPER(own, for_archives->waivers);
    bool is_archive = unit->kind == KEYS_ARCHIVE;
    AUTO_FREE char *objects = grandparent(unit->first->location);
    AUTO_CLOSE int file = open_exactly(unit->first->location, 0);
    AUTO_CLOSE int folder = own.folder = is_archive ? -1 : open_exactly(objects, O_DIRECTORY);
    if (file < 0 || (!is_archive && folder < 0))
        return fail_errno(searcher->error, "it changed while it was read");
    return keys_helper_ask(is_archive ? for_archives : &own, request, file, hits, searcher->error);
}

/* Failing to keep them costs only time. */
static void keep(struct searcher *searcher, const struct digest *name, const struct buffer *hits)
{
    AUTO_CLOSE int file = openat(searcher->cache, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0400);
    AUTO_BUFFER struct buffer whole = {0};
    buffer_put_u64(&whole, hits->length);
    buffer_add(&whole, buffer_bytes(hits), hits->length);
    if (file >= 0 && write_all(file, buffer_bytes(&whole), whole.length))
        link_unnamed_file(file, searcher->cache, name->hex);
}

/* The length tells an entry that a crash has cut short. */
static bool recall(const struct searcher *searcher, const struct digest *name, struct buffer *hits)
{
    bool is_there = read_file(searcher->cache, name->hex, 2 * KEYS_ANSWER_MAX, hits);
    struct cursor bytes = cursor_over(buffer_bytes(hits), hits->length);
    uint64_t length = cursor_u64(&bytes);
    if (!is_there || bytes.failed || length != bytes.left) {
        remove_tree(searcher->cache, name->hex);
        hits->length = 0;
        return false;
    }
    buffer_consume(hits, sizeof length);
    keys_cache_touch(searcher->cache, name);
    return true;
}

/* The archive, or git's folder. */
static char *path_of_whole(const struct unit *unit)
{
    AUTO_FREE char *objects = grandparent(unit->first->path);
    return unit->kind == KEYS_ARCHIVE ? heap_string(unit->first->path) : path_parent(objects);
}

static bool is_allowed(const struct searcher *searcher, const char *path, const char *held_in)
{
    const struct input_source *source = searcher->source;
    return patterns_allow(source->allow, path) || patterns_allow(source->allow, held_in) ||
           (searcher->findings->is_one_file &&
            patterns_allow(source->allow, path_name(source->from)));
}

/* A path in history is given as that of the working tree, so that one `allow` covers both. */
static bool note_hits(struct searcher *searcher, const struct unit *unit, const struct buffer *hits)
{
    AUTO_FREE char *whole = path_of_whole(unit);
    AUTO_FREE char *top =
        strcmp(path_name(whole), ".git") == 0 ? path_parent(whole) : heap_string(whole);
    struct cursor bytes = cursor_over(buffer_bytes(hits), hits->length);
    while (bytes.left > 0 && !bytes.failed) {
        struct key_hit hit = key_hit_decode(&bytes);
        AUTO_FREE char *inner = heap_format("%s/%s", top, hit.path);
        hit.path = !*hit.path ? unit->first->path : strcmp(top, ".") == 0 ? hit.path : inner;
        AUTO_FREE char *key = heap_format("%d%s", hit.is_secret, hit.path);
        if (!json_object_get(searcher->noted, key))
            key_findings_add(searcher->findings, &hit, whole,
                             is_allowed(searcher, hit.path, unit->first->path));
        json_object_set_new_nocheck(searcher->noted, key, json_true());
    }
    return !bytes.failed || fail(searcher->error, "cordon-keys gave a malformed answer");
}

/* Nothing that could be found in it would then be refused. */
static bool is_wholly_allowed(const struct searcher *searcher, const struct unit *unit)
{
    const struct input_source *source = searcher->source;
    return !(source->secrets && source->secrets->count > 0) &&
           is_allowed(searcher, unit->first->path, unit->first->path);
}

static bool search_unit(struct searcher *searcher, struct keys_helper *for_archives,
                        const struct unit *unit)
{
    AUTO_BUFFER struct buffer request = {0}, hits = {0};
    if (searcher->cache < 0 && (searcher->cache = keys_cache_open(searcher->error)) < 0)
        return false;
    encode_request(searcher, unit, &request);
    struct hasher hasher = keys_cache_name_start();
    hasher_add(&hasher, buffer_bytes(&request), request.length);
    for (size_t i = 0; i < unit->count; i++)
        hasher_add(&hasher, unit->first[i].digest.hex, sizeof unit->first->digest.hex);
    if (searcher->is_apart)
        hasher_add(&hasher, searcher->source->from, strlen(searcher->source->from));
    struct digest name = hasher_finish(&hasher);
    if (!recall(searcher, &name, &hits)) {
        if (!ask(searcher, for_archives, unit, &request, &hits))
            return fail_within(searcher->error, "cannot search %s for credentials",
                               unit->first->path);
        keep(searcher, &name, &hits);
        searcher->has_asked = true;
    }
    return note_hits(searcher, unit, &hits);
}

bool holders_search(const struct key_holders *holders, const struct input_source *source,
                    bool is_apart, struct key_findings *findings, struct error *error)
{
    json_auto_t *noted = json_object();
    struct searcher searcher = {source, is_apart, findings, error, -1, false, noted};
    KEYS_HELPER(for_archives, source->waivers);
    bool whole = true;
    for (size_t done = 0; whole && done < holders->count;) {
        struct unit unit = unit_at(holders->items + done, holders->items + holders->count);
        whole = is_wholly_allowed(&searcher, &unit) || search_unit(&searcher, &for_archives, &unit);
        done += unit.count;
    }
    if (searcher.has_asked)
        keys_cache_expire(searcher.cache);
    descriptor_close(&searcher.cache);
    return whole;
}
