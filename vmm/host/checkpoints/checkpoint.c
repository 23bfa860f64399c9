#include "host/checkpoints/checkpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "host/control/registry.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/formats/mosaic.h"
#include "lib/formats/mosaic_making.h"
#include "lib/protocol/sparse.h"

#define MAGIC "cordon checkpoint"

enum { FORMAT = 1, TAG_LENGTH_MAX = 64, FILE_SIZE_MAX = 2000000000 };

bool checkpoint_check_tag(const char *tag, struct error *error)
{
    return (strlen(tag) <= TAG_LENGTH_MAX &&
            fnmatch("[[:alnum:]_]*([[:alnum:]._-])", tag, FNM_EXTMATCH) == 0) ||
           fail(error,
                "%s cannot be a tag; use up to %d letters, digits, dots, dashes and underscores, "
                "and begin with neither of the middle two",
                tag, TAG_LENGTH_MAX);
}

char *checkpoint_split(const char *reference, char **tag)
{
    const char *colon = strchrnul(reference, ':');
    *tag = *colon ? heap_string(colon + 1) : NULL;
    return heap_format("%.*s", (int)(colon - reference), reference);
}

/* It is locked for as long as it is open. */
static int open_store(int how, struct error *error)
{
    AUTO_FREE char *path = place_of_checkpoints(error);
    AUTO_CLOSE int store =
        path && make_folders(path, 0700) ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (store >= 0 && flock(store, how) == 0 &&
        (mkdirat(store, "layers", 0700) == 0 || errno == EEXIST) &&
        (mkdirat(store, "tags", 0700) == 0 || errno == EEXIST))
        return descriptor_take(&store);
    if (path)
        error_set_errno(error, "cannot open %s", path);
    return -1;
}

static bool sync_folder(int store, const char *path)
{
    AUTO_CLOSE int folder = openat(store, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder >= 0 && fsync(folder) == 0;
}

/* Cordon never writes to a file of its own again, once it is a layer. Another's may change. */
static bool is_cordons_own(int file)
{
    struct error ignored;
    AUTO_FREE char *link = heap_format("/proc/self/fd/%d", file), *path = read_link(AT_FDCWD, link);
    AUTO_FREE char *state = place_of_state(&ignored), *cache = place_of_cache(&ignored);
    return path && state && cache && (path_within(path, state) || path_within(path, cache));
}

/* A layer is named after the very file that it was first met as, so it is stored once. */
static bool keep_layer(int store, int file, struct string_list *layers)
{
    struct statx status;
    if (statx(file, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status) < 0)
        return false;
    AUTO_FREE char *identity =
        heap_format("%u:%u %llu %llu %lld.%u %lld.%u", status.stx_dev_major, status.stx_dev_minor,
                    status.stx_ino, status.stx_size, status.stx_btime.tv_sec,
                    status.stx_btime.tv_nsec, status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec);
    AUTO_FREE char *path = heap_format("layers/%.32s", digest_of(identity, strlen(identity)).hex);
    string_list_add(layers, path_name(path));
    if (faccessat(store, path, F_OK, 0) == 0 ||
        (is_cordons_own(file) && fsync(file) == 0 && link_unnamed_file(file, store, path)))
        return true;
    AUTO_CLOSE int copy = openat(store, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    return copy >= 0 && sparse_copy(file, copy) && fsync(copy) == 0 &&
           (link_unnamed_file(copy, store, path) || errno == EEXIST);
}

static bool put_part(int store, int part, struct string_list *layers, struct buffer *tables)
{
    AUTO_MOSAIC struct mosaic mosaic = {0};
    bool is_plain = !is_bundle_of_pieces(part), is_kept = part < 0 || mosaic_open(&mosaic, part);
    for (size_t i = 0; is_kept && i < mosaic.file_count; i++)
        is_kept = keep_layer(store, mosaic.files[i], layers);
    buffer_put_u32(tables, (uint32_t)mosaic.file_count);
    buffer_put_u64(tables, is_plain ? 0 : mosaic.size);
    buffer_put_u64(tables, is_plain ? 0 : mosaic.count);
    buffer_add(tables, mosaic.pieces, is_plain ? 0 : mosaic.count * sizeof *mosaic.pieces);
    return is_kept;
}

bool checkpoint_write(const struct snapshot *snapshot, const char *name, const char *tag,
                      const char *moment, struct error *error)
{
    AUTO_CLOSE int store = open_store(LOCK_SH, error);
    AUTO_STRINGS struct string_list layers = {0};
    AUTO_BUFFER struct buffer rest = {0}, head = {0};
    AUTO_FREE char *folder = heap_format("tags/%s", name), *path = path_join(folder, tag),
                   *draft = heap_format("layers/draft-%d", getpid());
    if (store < 0)
        return false;
    bool is_kept = true;
    for (size_t i = 0; is_kept && i < PART_COUNT; i++)
        is_kept = put_part(store, snapshot->parts[i], &layers, &rest);
    snapshot_encode(snapshot, &rest);
    buffer_put_string(&head, MAGIC);
    buffer_put_u32(&head, FORMAT);
    buffer_put_string(&head, moment);
    buffer_put_strings(&head, &layers);
    AUTO_CLOSE int file =
        is_kept ? openat(store, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
    mkdirat(store, folder, 0700);
    if (file >= 0 && write_all(file, buffer_bytes(&head), head.length) &&
        write_all(file, buffer_bytes(&rest), rest.length) && fsync(file) == 0 &&
        sync_folder(store, "layers") && renameat(store, draft, store, path) == 0 &&
        sync_folder(store, folder))
        return true;
    error_set_errno(error, "cannot store the checkpoint");
    return fail_remedy(error, "free some space, as with `cordon prune --checkpoints`");
}

struct stored {
    struct buffer bytes;
    const char *moment;
    struct string_list layers;
    struct cursor rest;
};

static void stored_free(struct stored *stored)
{
    buffer_free(&stored->bytes);
    string_list_free(&stored->layers);
}
#define STORED(name) __attribute__((cleanup(stored_free))) struct stored name = {0}

static bool load(int store, const char *name, const char *tag, struct stored *stored,
                 struct error *error)
{
    AUTO_FREE char *path = heap_format("tags/%s/%s", name, tag);
    if (!read_file(store, path, FILE_SIZE_MAX, &stored->bytes))
        return errno == ENOENT ? fail(error,
                                      "%s has no checkpoint %s; `cordon checkpoint --list %s` "
                                      "lists those that it has",
                                      name, tag, name)
                               : fail_errno(error, "cannot read the checkpoint %s:%s", name, tag);
    stored->rest = cursor_over(buffer_bytes(&stored->bytes), stored->bytes.length);
    bool is_known =
        strcmp(cursor_string(&stored->rest), MAGIC) == 0 && cursor_u32(&stored->rest) == FORMAT;
    stored->moment = cursor_string(&stored->rest);
    cursor_strings(&stored->rest, &stored->layers);
    return (is_known && !stored->rest.failed) ||
           fail(error, "the checkpoint %s:%s is damaged, or is a newer Cordon's", name, tag);
}

static bool take_part(int store, struct stored *stored, size_t *next_layer, int *part)
{
    AUTO_MOSAIC struct mosaic mosaic = {0};
    uint32_t file_count = cursor_u32(&stored->rest);
    mosaic.size = cursor_u64(&stored->rest);
    uint64_t count = cursor_u64(&stored->rest);
    errno = EPROTO;
    if (file_count > MOSAIC_FILES_MAX || file_count > stored->layers.count - *next_layer ||
        count > stored->rest.left / sizeof *mosaic.pieces)
        return false;
    mosaic.pieces = heap_zeroed(((mosaic.count = count) + 1) * sizeof *mosaic.pieces);
    cursor_copy(&stored->rest, mosaic.pieces, count * sizeof *mosaic.pieces);
    for (; mosaic.file_count < file_count; mosaic.file_count++) {
        AUTO_FREE char *path =
            heap_format("layers/%s", path_name(stored->layers.items[(*next_layer)++]));
        if ((mosaic.files[mosaic.file_count] = openat(store, path, O_RDONLY | O_CLOEXEC)) < 0)
            return false;
    }
    return file_count == 0 || (mosaic_is_sound(&mosaic) &&
                               (*part = mosaic.size ? mosaic_bundle(&mosaic)
                                                    : descriptor_take(&mosaic.files[0])) >= 0);
}

bool checkpoint_read(struct snapshot *snapshot, const char *name, const char *tag, char **moment,
                     struct error *error)
{
    AUTO_CLOSE int store = registry_check_name(name, error) && checkpoint_check_tag(tag, error)
                               ? open_store(LOCK_SH, error)
                               : -1;
    STORED(stored);
    if (store < 0 || !load(store, name, tag, &stored, error))
        return false;
    for (size_t i = 0, next_layer = 0; i < PART_COUNT; i++)
        if (!take_part(store, &stored, &next_layer, &snapshot->parts[i]))
            return fail_errno(error, "cannot read the checkpoint %s:%s", name, tag);
    if (moment)
        *moment = heap_string(stored.moment);
    return snapshot_decode(&stored.rest, snapshot) ||
           fail(error, "the checkpoint %s:%s is damaged", name, tag);
}

bool checkpoint_may_replace(const char *name, const char *tag, const char *run_id,
                            struct error *error)
{
    AUTO_SNAPSHOT struct snapshot earlier = NO_SNAPSHOT;
    return !checkpoint_read(&earlier, name, tag, NULL, error) ||
           strcmp(earlier.run_id, run_id) == 0 ||
           fail(error,
                "an earlier sandbox named %s has left a checkpoint %s; choose another tag, or "
                "remove it with `cordon checkpoint --remove %s %s`",
                name, tag, name, tag);
}

static void list_in(int store, const char *name, struct string_list *tags)
{
    AUTO_FREE char *path = path_join("tags", name ?: "");
    list_path(store, path, tags);
}

void checkpoints_list(const char *name, struct string_list *tags)
{
    AUTO_CLOSE int store = open_store(LOCK_SH, &(struct error){0});
    list_in(store, name, tags);
}

bool checkpoint_remove(const char *name, const char *tag, struct error *error)
{
    AUTO_CLOSE int store =
        registry_check_name(name, error) && (!tag || checkpoint_check_tag(tag, error))
            ? open_store(LOCK_EX, error)
            : -1;
    AUTO_FREE char *folder = path_join("tags", name), *path = path_join(folder, tag ?: "");
    if (store < 0)
        return false;
    if (tag ? unlinkat(store, path, 0) < 0 : !remove_tree(store, folder))
        return fail_errno(error, "cannot remove the checkpoint %s:%s", name, tag ?: "*");
    unlinkat(store, folder, AT_REMOVEDIR);
    return true;
}

/* A checkpoint that cannot be read may have any layer, so while there is one, all are kept. */
bool checkpoints_sweep(struct error *error)
{
    AUTO_CLOSE int store = open_store(LOCK_EX, error);
    AUTO_STRINGS struct string_list names = {0}, layers = {0};
    json_auto_t *used = json_object();
    list_in(store, NULL, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_STRINGS struct string_list tags = {0};
        list_in(store, names.items[i], &tags);
        for (size_t j = 0; j < tags.count; j++) {
            STORED(stored);
            if (!load(store, names.items[i], tags.items[j], &stored, error))
                return fail_remedy(error, "remove it with `cordon checkpoint --remove`");
            for (size_t k = 0; k < stored.layers.count; k++)
                json_object_set_new(used, stored.layers.items[k], json_true());
        }
    }
    list_path(store, "layers", &layers);
    for (size_t i = 0; i < layers.count; i++) {
        AUTO_FREE char *path = path_join("layers", layers.items[i]);
        if (!json_object_get(used, layers.items[i]))
            unlinkat(store, path, 0);
    }
    return store >= 0;
}

bool checkpoints_prune(bool all, struct error *error)
{
    AUTO_CLOSE int registry = registry_open(error);
    AUTO_STRINGS struct string_list names = {0};
    checkpoints_list(NULL, &names);
    for (size_t i = 0; registry >= 0 && i < names.count; i++) {
        AUTO_STRINGS struct string_list tags = {0};
        if (faccessat(registry, names.items[i], F_OK, 0) < 0)
            checkpoints_list(names.items[i], &tags);
        for (size_t j = 0; j < tags.count; j++)
            if ((all || tags.items[j][0] == PASSING_TAG_MARK) &&
                !checkpoint_remove(names.items[i], tags.items[j], error) && errno != ENOENT)
                return false;
    }
    return registry >= 0 && checkpoints_sweep(error);
}
