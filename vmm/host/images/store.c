#include "host/images/store.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/cursor.h"
#include "lib/base/descriptor.h"
#include "lib/base/digest.h"
#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/formats/image_name.h"
#include "lib/formats/json.h"
#include "lib/formats/mosaic.h"
#include "lib/formats/mosaic_making.h"

enum { RECORD_SIZE_MAX = 4 * 1024 * 1024, OPEN_ATTEMPTS = 8 };

char *store_place(struct error *error)
{
    AUTO_FREE char *state = place_of_state(error);
    return state ? path_join(state, "images") : NULL;
}

/* A name may be longer than a file's may. */
char *store_record_path(const char *store, const char *name)
{
    return heap_format("%s/names/%s.json", store, digest_of(name, strlen(name)).hex);
}

char *store_blob_path(const char *store, const json_t *record)
{
    return heap_format("%s/blobs/%s%s", store, record_text(record, "sha256"),
                       json_object_get(record, "name") ? WHOLE_SUFFIX : WHOLE_LAYER_SUFFIX);
}

/* On failure, errno is ENOENT only if there is no such file. */
static json_t *read_record(const char *path, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!read_file(AT_FDCWD, path, RECORD_SIZE_MAX, &text)) {
        error_set_errno(error, "cannot read %s", path);
        return NULL;
    }
    json_auto_t *record = json_loads(buffer_text(&text), JSON_REJECT_DUPLICATES, NULL);
    json_int_t format = json_integer_value(json_object_get(record, "format"));
    struct digest digest;
    if ((format == STORE_FORMAT || format == STORE_FORMAT_IN_PIECES) &&
        *record_text(record, "name") && digest_parse(record_text(record, "sha256"), &digest))
        return json_incref(record);
    if (format > STORE_FORMAT_IN_PIECES)
        error_set(error, "%s is in a newer format (%lld); use a newer Cordon", path, format);
    else
        error_set(error, "%s is damaged; delete it, and import or pull its image again", path);
    errno = EINVAL;
    return NULL;
}

bool store_read_pieces(const char *store, const json_t *record, struct string_list *files,
                       struct buffer *pieces)
{
    AUTO_FREE char *path =
        heap_format("%s/blobs/%s" PIECES_SUFFIX, store, record_text(record, "sha256"));
    if (!read_file(AT_FDCWD, path, INT32_MAX, pieces))
        return false;
    struct cursor rest = cursor_over(buffer_bytes(pieces), pieces->length);
    cursor_strings(&rest, files);
    buffer_consume(pieces, pieces->length - rest.left);
    errno = EPROTO;
    return !rest.failed && files->count <= MOSAIC_FILES_MAX;
}

/* The pieces must cover it, and be whole. */
static int open_pieces(const char *store, const json_t *record)
{
    AUTO_STRINGS struct string_list files = {0};
    AUTO_BUFFER struct buffer table = {0};
    AUTO_MOSAIC struct mosaic mosaic = {
        .size = (uint64_t)json_integer_value(json_object_get(record, "size"))};
    uint64_t sizes[MOSAIC_FILES_MAX], covered = 0;
    if (!store_read_pieces(store, record, &files, &table))
        return -1;
    for (size_t i = 0; i < files.count; i++, mosaic.file_count++) {
        AUTO_FREE char *path = heap_format("%s/blobs/%s", store, path_name(files.items[i]));
        if ((mosaic.files[i] = open(path, O_RDONLY | O_CLOEXEC)) < 0)
            return -1;
        sizes[i] = (uint64_t)lseek(mosaic.files[i], 0, SEEK_END);
    }
    mosaic.count = table.length / sizeof *mosaic.pieces;
    mosaic.pieces = memcpy(heap_zeroed(table.length + 1), buffer_text(&table), table.length);
    if (!mosaic_is_sound(&mosaic))
        return -1;
    for (const struct piece *piece = mosaic.pieces; piece < mosaic.pieces + mosaic.count; piece++)
        covered += piece->source + piece->size <= sizes[piece->file] ? piece->size : 0;
    errno = ENODATA;
    return covered == mosaic.size ? mosaic_bundle(&mosaic) : -1;
}

bool store_open_blob(const char *store, const json_t *record, int *blob, struct error *error)
{
    AUTO_FREE char *path = store_blob_path(store, record);
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (file < 0 &&
        json_integer_value(json_object_get(record, "format")) == STORE_FORMAT_IN_PIECES) {
        if ((*blob = open_pieces(store, record)) >= 0)
            return true;
        error_set_errno(error, "cannot read the pieces of %s", path);
    } else if (file < 0 || fstat(file, &status) < 0) {
        error_set_errno(error, "cannot read %s", path);
    } else if (status.st_size != json_integer_value(json_object_get(record, "size"))) {
        error_set(error, "%s is damaged", path);
    } else {
        *blob = descriptor_take(&file);
        return true;
    }
    return fail_remedy(error, "import or pull %s again", record_text(record, "name"));
}

int store_open_sound_blob(const char *store, const json_t *record)
{
    static uint8_t block[256 << 10];
    AUTO_CLOSE int blob = -1;
    AUTO_MOSAIC struct mosaic bytes = {0};
    if (!store_open_blob(store, record, &blob, &(struct error){0}) || !mosaic_open(&bytes, blob))
        return -1;
    struct hasher hasher = hasher_start();
    for (uint64_t at = 0, size;
         (size = MIN(sizeof block, bytes.size - at)) > 0 && mosaic_read(&bytes, block, size, at);
         at += size)
        hasher_add(&hasher, block, size);
    return strcmp(hasher_finish(&hasher).hex, record_text(record, "sha256")) == 0
               ? descriptor_take(&blob)
               : -1;
}

char *store_find_record(const char *store, const char *name)
{
    AUTO_STRINGS struct string_list spellings = {0};
    image_name_spellings(name, &spellings, &(struct error){""});
    for (size_t i = 0; i < spellings.count; i++) {
        AUTO_FREE char *path = store_record_path(store, spellings.items[i]);
        if (access(path, F_OK) == 0)
            return heap_string(path);
    }
    return store_record_path(store, name);
}

json_t *store_open(const char *store, const char *name, int *blob, struct error *error)
{
    AUTO_FREE char *path = store_find_record(store, name);
    /* Between the two steps, a writer may give the name another blob and remove this one. */
    for (int attempt = 0; attempt < OPEN_ATTEMPTS; attempt++) {
        json_t *record = read_record(path, error);
        if (!record || store_open_blob(store, record, blob, error))
            return record;
        json_decref(record);
    }
    errno = EIO;
    return NULL;
}

bool store_list(const char *store, json_t *records, struct error *error)
{
    AUTO_FREE char *path = path_join(store, "names");
    AUTO_STRINGS struct string_list files = {0};
    if (!list_path(AT_FDCWD, path, &files))
        return errno == ENOENT || fail_errno(error, "cannot read %s", path);
    bool complete = true;
    for (size_t i = 0; i < files.count; i++) {
        AUTO_FREE char *file = path_join(path, files.items[i]);
        struct error cause;
        json_t *record = read_record(file, &cause);
        if (record)
            json_array_append_new(records, record);
        else if (errno != ENOENT)
            complete = fail(error, "%s", cause.message);
    }
    return complete;
}
