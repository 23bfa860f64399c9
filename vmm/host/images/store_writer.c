#include "host/images/store_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/images/likeness.h"
#include "host/images/store.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/formats/image_name.h"
#include "lib/formats/json.h"
#include "lib/formats/mosaic.h"
#include "lib/protocol/import.h"

#define NEW_BLOB "root.squashfs"
#define NEW_RECORD "record.json"

static int open_folder(int parent, const char *path)
{
    return openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* The folder, locked for as long as it is open; or -1 with errno. */
static int lock_folder(int parent, const char *path, int how)
{
    AUTO_CLOSE int folder = open_folder(parent, path);
    return folder >= 0 && flock(folder, how) == 0 ? descriptor_take(&folder) : -1;
}

/* Removes a file or a tree, and returns the bytes that this freed. */
static uint64_t reclaim(int parent, const char *name)
{
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return 0;
    if (!S_ISDIR(status.st_mode))
        return unlinkat(parent, name, 0) == 0
                   ? MIN((uint64_t)status.st_size, (uint64_t)status.st_blocks * S_BLKSIZE)
                   : 0;
    AUTO_CLOSE int folder = open_folder(parent, name);
    AUTO_STRINGS struct string_list names = {0};
    uint64_t freed = 0;
    list_folder(folder, &names);
    for (size_t i = 0; i < names.count; i++)
        freed += reclaim(folder, names.items[i]);
    unlinkat(parent, name, AT_REMOVEDIR);
    return freed;
}

static uint64_t sweep_work(int lock)
{
    AUTO_CLOSE int folder = open_folder(lock, "work");
    AUTO_STRINGS struct string_list names = {0};
    uint64_t freed = 0;
    list_folder(folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_CLOSE int abandoned = lock_folder(folder, names.items[i], LOCK_EX | LOCK_NB);
        if (abandoned >= 0)
            freed += reclaim(folder, names.items[i]);
    }
    return freed;
}

/* Adds the hashes of the blobs that hold its bytes. */
static bool name_blobs(const char *store, const json_t *record, json_t *named)
{
    AUTO_STRINGS struct string_list files = {0};
    AUTO_BUFFER struct buffer pieces = {0};
    if (!store_read_pieces(store, record, &files, &pieces) && errno != ENOENT)
        return false;
    string_list_add(&files, record_text(record, "sha256"));
    for (size_t i = 0; i < files.count; i++)
        json_object_setn_new(named, files.items[i], strcspn(files.items[i], "."), json_true());
    const json_t *layers = json_object_get(record, "layers");
    for (size_t i = 0; i < json_array_size(layers); i++)
        if (!name_blobs(store, json_array_get(layers, i), named))
            return false;
    return true;
}

/* A record that cannot be read may name any blob, so while there is one, all are kept. */
static uint64_t sweep_blobs(const char *store, int lock)
{
    json_auto_t *records = json_array();
    json_auto_t *named = json_object();
    AUTO_CLOSE int folder = open_folder(lock, "blobs");
    AUTO_STRINGS struct string_list names = {0};
    if (!store_list(store, records, &(struct error){0}) || !list_folder(folder, &names))
        return 0;
    for (size_t i = 0; i < json_array_size(records); i++)
        if (!name_blobs(store, json_array_get(records, i), named))
            return 0;
    uint64_t freed = 0;
    for (size_t i = 0; i < names.count; i++)
        if (!json_object_getn(named, names.items[i], strcspn(names.items[i], ".")))
            freed += reclaim(folder, names.items[i]);
    return freed;
}

bool store_work_begin(struct store_work *work, struct error *error)
{
    static const char *const folders[] = {"blobs", "names", "work"};
    if (!(work->store = store_place(error)))
        return false;
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        AUTO_FREE char *path = path_join(work->store, folders[i]);
        if (!make_folders(path, 0700))
            return store_cannot_write(error);
    }
    AUTO_CLOSE int lock = lock_folder(AT_FDCWD, work->store, LOCK_EX);
    if (lock < 0)
        return store_cannot_write(error);
    sweep_work(lock);
    work->path = path_join(work->store, "work/XXXXXX");
    return (mkdtemp(work->path) &&
            (work->folder = lock_folder(AT_FDCWD, work->path, LOCK_EX)) >= 0) ||
           store_cannot_write(error);
}

void store_work_end(struct store_work *work)
{
    if (work->folder >= 0)
        reclaim(AT_FDCWD, work->path);
    descriptor_close(&work->folder);
    free(work->path);
    free(work->store);
}

static int create_file(const struct store_work *work, const char *name)
{
    return openat(work->folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static int create_blob(const struct store_work *work, const char *name, struct error *error)
{
    int blob = create_file(work, name);
    if (blob < 0)
        store_cannot_write(error);
    return blob;
}

int store_create_blob(const struct store_work *work, struct error *error)
{
    return create_blob(work, NEW_BLOB, error);
}

int store_create_layer(const struct store_work *work, const struct digest *origin,
                       struct error *error)
{
    return create_blob(work, origin->hex, error);
}

static bool sync_file(int folder, const char *path)
{
    AUTO_CLOSE int file = openat(folder, path, O_RDONLY | O_CLOEXEC);
    return file >= 0 && fsync(file) == 0;
}

/* Takes the path. */
static bool move_into_place(const struct store_work *work, const char *name, char *path)
{
    AUTO_FREE char *target = path;
    AUTO_FREE char *parent = path_parent(target);
    return renameat(work->folder, name, AT_FDCWD, target) == 0 && sync_file(AT_FDCWD, parent);
}

/* Else the name, spelled in full, would go on standing for what it has replaced. */
static bool remove_longer_spellings(const char *store, const char *name)
{
    AUTO_STRINGS struct string_list spellings = {0};
    image_name_spellings(name, &spellings, &(struct error){""});
    for (size_t i = 0; i < spellings.count; i++) {
        AUTO_FREE char *path = store_record_path(store, spellings.items[i]);
        if (strcmp(spellings.items[i], name) != 0 && unlink(path) < 0 && errno != ENOENT)
            return false;
    }
    return true;
}

static bool publish_record(const struct store_work *work, const json_t *record)
{
    AUTO_FREE char *text = json_dumps(record, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    AUTO_CLOSE int file = create_file(work, NEW_RECORD);
    return file >= 0 && write_all(file, text, strlen(text)) && write_all(file, "\n", 1) &&
           fsync(file) == 0 &&
           move_into_place(work, NEW_RECORD,
                           store_record_path(work->store, record_text(record, "name"))) &&
           remove_longer_spellings(work->store, record_text(record, "name"));
}

static bool put_beside_blobs(const struct store_work *work, const char *stem, const char *suffix,
                             const struct buffer *content)
{
    AUTO_CLOSE int file = create_file(work, suffix);
    return file >= 0 && write_all(file, buffer_bytes(content), content->length) &&
           fsync(file) == 0 &&
           move_into_place(work, suffix, heap_format("%s/blobs/%s%s", work->store, stem, suffix));
}

/* A file that others have pieces of must keep its bytes. So a blob that is there already, perhaps
 * damaged, is stored again whole. */
static bool put_blob(const struct store_work *work, int lock, const char *file, json_t *record)
{
    LIKENESS(likeness);
    AUTO_BUFFER struct buffer table = {0};
    AUTO_CLOSE int blobs = open_folder(lock, "blobs"),
                   blob = openat(work->folder, file, O_RDWR | O_CLOEXEC);
    const char *hash = record_text(record, "sha256");
    AUTO_FREE char *whole_path = store_blob_path(work->store, record);
    AUTO_FREE char *whole = heap_string(path_name(whole_path)),
                   *partial = heap_format("%s" PARTIAL_SUFFIX, hash);
    bool is_new = faccessat(blobs, whole, F_OK, 0) < 0 && faccessat(blobs, partial, F_OK, 0) < 0;
    if (!likeness_find(&likeness, blobs, blob, is_new))
        return false;
    bool shares = likeness.files.count > 1;
    const struct piece *pieces = (const void *)buffer_bytes(&likeness.pieces);
    for (size_t i = 0; i < likeness.pieces.length / sizeof *pieces; i++)
        if (pieces[i].file > 0)
            fallocate(blob, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)pieces[i].offset,
                      (off_t)pieces[i].size);
    free(likeness.files.items[0]);
    const char *name = likeness.files.items[0] = heap_string(shares ? partial : whole);
    buffer_put_strings(&table, &likeness.files);
    buffer_add(&table, pieces, likeness.pieces.length);
    json_object_set_new(record, "format",
                        json_integer(shares ? STORE_FORMAT_IN_PIECES : STORE_FORMAT));
    return fchmod(blob, 0400) == 0 && fsync(blob) == 0 &&
           move_into_place(work, file, heap_format("%s/blobs/%s", work->store, name)) &&
           (!shares || put_beside_blobs(work, hash, PIECES_SUFFIX, &table)) &&
           (likeness.anchors.length == 0 ||
            put_beside_blobs(work, name, ANCHORS_SUFFIX, &likeness.anchors));
}

/* They follow their image, and so keep only what that lacks. Another import may have been first. */
static bool put_layers(const struct store_work *work, int lock, const json_t *layers)
{
    for (size_t i = 0; i < json_array_size(layers); i++) {
        json_t *layer = json_array_get(layers, i);
        const char *file = record_text(layer, "origin");
        if (faccessat(work->folder, file, F_OK, 0) < 0)
            continue;
        AUTO_CLOSE int stored = store_open_sound_blob(work->store, layer);
        if (stored < 0 && !put_blob(work, lock, file, layer))
            return false;
    }
    return true;
}

bool store_commit(const struct store_work *work, json_t *record, struct error *error)
{
    AUTO_CLOSE int lock = lock_folder(AT_FDCWD, work->store, LOCK_EX);
    if (lock < 0)
        return store_cannot_write(error);
    bool stored = (put_blob(work, lock, NEW_BLOB, record) &&
                   put_layers(work, lock, json_object_get(record, "layers")) &&
                   publish_record(work, record)) ||
                  store_cannot_write(error);
    sweep_blobs(work->store, lock);
    return stored;
}

bool store_reuse(const struct store_work *work, json_t *record, bool *found, struct error *error)
{
    AUTO_CLOSE int lock = lock_folder(AT_FDCWD, work->store, LOCK_EX);
    AUTO_CLOSE int blob = -1;
    json_auto_t *records = json_array();
    struct error ignored;
    if (lock < 0)
        return store_cannot_write(error);
    store_list(work->store, records, &ignored);
    *found = false;
    for (size_t i = 0; !*found && i < json_array_size(records); i++) {
        json_t *stored = json_array_get(records, i);
        *found = strcmp(record_text(stored, "origin"), record_text(record, "origin")) == 0 &&
                 store_open_blob(work->store, stored, &blob, &ignored) &&
                 json_object_update_missing(record, stored) == 0 &&
                 json_object_set(record, "format", json_object_get(stored, "format")) == 0;
    }
    if (!*found)
        return true;
    if (!publish_record(work, record))
        return store_cannot_write(error);
    sweep_blobs(work->store, lock);
    return true;
}

bool store_remove(const char *name, struct error *error)
{
    AUTO_FREE char *store = store_place(error);
    if (!store)
        return false;
    AUTO_FREE char *path = store_find_record(store, name);
    AUTO_CLOSE int lock = lock_folder(AT_FDCWD, store, LOCK_EX);
    AUTO_FREE char *canonical = image_name_canonical(name, error);
    if (lock < 0 || unlink(path) < 0 || !sync_file(lock, "names"))
        return errno == ENOENT ? fail(error, "there is no image named %s; see `cordon image ls`",
                                      canonical ?: name)
                               : store_cannot_write(error);
    sweep_work(lock);
    sweep_blobs(store, lock);
    return true;
}

bool image_prune(uint64_t *freed, struct error *error)
{
    AUTO_FREE char *store = store_place(error);
    if (!store)
        return false;
    AUTO_CLOSE int lock = lock_folder(AT_FDCWD, store, LOCK_EX);
    if (lock < 0)
        return errno == ENOENT || store_cannot_write(error);
    *freed += sweep_work(lock) + sweep_blobs(store, lock);
    return true;
}
