#include "jailed/import/export.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "jailed/import/choice.h"
#include "jailed/import/content.h"
#include "jailed/import/supervisor.h"
#include "jailed/import/unsquash.h"
#include "lib/base/descriptor.h"

#define OCI "application/vnd.oci.image."

struct writer {
    struct archive *tar;
    struct content spooled; /* the layer, whose digest must be known before it is written */
    struct hasher hasher;
    struct error *error;
};

static ssize_t write_to_spool(struct archive *tar, void *argument, const void *bytes, size_t size)
{
    struct writer *writer = argument;
    hasher_add(&writer->hasher, bytes, size);
    return spool_add(&writer->spooled, bytes, size, writer->error) ? (ssize_t)size : -1;
}

static ssize_t write_out(struct archive *tar, void *argument, const void *bytes, size_t size)
{
    if (write_all(IMPORT_FD_IMAGE, bytes, size))
        return (ssize_t)size;
    error_set_errno(((struct writer *)argument)->error, "cannot write the archive");
    return -1;
}

static bool check(const struct writer *writer, la_ssize_t result)
{
    return result >= ARCHIVE_WARN ||
           (!*writer->error->message &&
            fail(writer->error, "cannot write the archive: %s", archive_error_string(writer->tar)));
}

static bool begin(struct writer *writer, archive_write_callback *write)
{
    enum { BLOCK_SIZE = 256 << 10 };
    struct archive *tar = writer->tar = archive_write_new();
    archive_write_set_format_pax_restricted(tar);
    archive_write_set_options(tar, "xattrheader=SCHILY");
    archive_write_set_bytes_per_block(tar, BLOCK_SIZE);
    archive_write_set_bytes_in_last_block(tar, 1);
    return check(writer, archive_write_open2(tar, writer, NULL, write, NULL, NULL));
}

static bool add_header(const struct writer *writer, const struct layer_entry *entry)
{
    struct archive_entry *header = archive_entry_new();
    archive_entry_set_pathname(header, entry->path);
    archive_entry_set_mode(header, entry->mode);
    archive_entry_set_uid(header, entry->uid);
    archive_entry_set_gid(header, entry->gid);
    archive_entry_set_rdevmajor(header, entry->major);
    archive_entry_set_rdevminor(header, entry->minor);
    archive_entry_set_mtime(header, entry->time, 0);
    archive_entry_set_size(header, (la_int64_t)entry->size);
    if (*entry->hard_link)
        archive_entry_set_hardlink(header, entry->hard_link);
    else if (*entry->target)
        archive_entry_set_symlink(header, entry->target);
    struct cursor attributes = entry->attributes;
    for (struct attribute next; attribute_decode(&attributes, &next);)
        archive_entry_xattr_add_entry(header, next.name, next.value.bytes, next.value.left);
    int result = archive_write_header(writer->tar, header);
    archive_entry_free(header);
    return check(writer, result);
}

static bool add_to_layer(struct unsquasher *from, const struct layer_entry *entry, void *writer)
{
    const void *bytes;
    ssize_t size;
    if (S_ISSOCK(entry->mode))
        return true;
    if (!add_header(writer, entry))
        return false;
    while ((size = unsquash_read(from, &bytes)) > 0)
        if (!check(writer, archive_write_data(((struct writer *)writer)->tar, bytes, (size_t)size)))
            return false;
    return size == 0;
}

static bool begin_file(const struct writer *writer, const char *path, uint64_t size)
{
    return add_header(writer,
                      &(struct layer_entry){path, "", "", .mode = S_IFREG | 0644, .size = size});
}

static json_t *describe(const char *kind, const struct digest *digest, uint64_t size)
{
    return json_pack("{ss+ ss+ sI}", "mediaType", OCI, kind, "digest", "sha256:", digest->hex,
                     "size", (json_int_t)size);
}

static char *path_of(const json_t *descriptor)
{
    const char *digest = json_string_value(json_object_get(descriptor, "digest"));
    return heap_format("blobs/sha256/%s", digest + strlen("sha256:"));
}

/* Takes ownership of `document`. With no `path` it is a blob. Returns its descriptor, or NULL. */
static json_t *add_document(const struct writer *writer, const char *path, const char *kind,
                            json_t *document)
{
    AUTO_FREE char *text = json_dumps(document, JSON_COMPACT);
    struct digest digest = digest_of(text, strlen(text));
    json_t *descriptor = describe(kind, &digest, strlen(text));
    AUTO_FREE char *own = path_of(descriptor);
    json_decref(document);
    return begin_file(writer, path ?: own, strlen(text)) &&
                   check(writer, archive_write_data(writer->tar, text, strlen(text)))
               ? descriptor
               : NULL;
}

static bool add_layer(struct writer *writer, const char *path)
{
    static char block[256 << 10];
    struct content *layer = &writer->spooled;
    supervisor_step(layer->size, "writing the archive");
    bool written = begin_file(writer, path, layer->size);
    for (uint64_t at = 0; written && at < layer->size; at += sizeof block) {
        size_t size = MIN(sizeof block, layer->size - at);
        written = content_read(layer, at, block, size, writer->error) &&
                  check(writer, archive_write_data(writer->tar, block, size));
        supervisor_advance(size);
    }
    return written;
}

static bool add_lists(const struct writer *writer, json_t *config, json_t *layer, const char *name)
{
    AUTO_FREE char *config_path = path_of(config);
    AUTO_FREE char *layer_path = path_of(layer);
    json_t *manifest =
        add_document(writer, NULL, "manifest.v1+json",
                     json_pack("{si ss sO s[O]}", "schemaVersion", 2, "mediaType",
                               OCI "manifest.v1+json", "config", config, "layers", layer));
    json_object_set_new(manifest, "annotations",
                        json_pack("{ss ss}", "io.containerd.image.name", name,
                                  "org.opencontainers.image.ref.name", name));
    return manifest &&
           add_document(writer, "index.json", "",
                        json_pack("{si s[O]}", "schemaVersion", 2, "manifests", manifest)) &&
           add_document(writer, "manifest.json", "",
                        json_pack("[{ss s[s*] s[s]}]", "Config", config_path, "RepoTags",
                                  strchr(name, '@') ? NULL : name, "Layers", layer_path)) &&
           add_document(writer, "oci-layout", "", json_pack("{ss}", "imageLayoutVersion", "1.0.0"));
}

bool export_write(const struct import_job *job, struct error *error)
{
    struct writer writer = {.spooled = spool_begin(), .hasher = hasher_start(), .error = error};
    AUTO_BUFFER struct buffer settings = {0};
    *error->message = '\0';
    if (!read_to_end(IMPORT_FD_SOURCE, SIZE_MAX, &settings))
        return fail_errno(error, "cannot read the image's settings");
    if (!begin(&writer, write_to_spool) || !unsquash(add_to_layer, &writer, error) ||
        !check(&writer, archive_write_close(writer.tar)))
        return false;
    struct digest digest = hasher_finish(&writer.hasher);
    json_t *layer = describe("layer.v1.tar", &digest, writer.spooled.size), *config;
    AUTO_FREE char *path = path_of(layer);
    return begin(&writer, write_out) && add_layer(&writer, path) &&
           (config = add_document(
                &writer, NULL, "config.v1+json",
                json_pack("{ss ss so s{ss s[O]}}", "architecture", GUEST_ARCHITECTURE, "os",
                          GUEST_OS, "config",
                          json_loads(buffer_text(&settings), 0, NULL) ?: json_object(), "rootfs",
                          "type", "layers", "diff_ids", json_object_get(layer, "digest")))) &&
           add_lists(&writer, config, layer, job->ref) &&
           check(&writer, archive_write_close(writer.tar));
}
