#include "jailed/import/layer.h"

#include <archive_entry.h>
#include <string.h>
#include <sys/param.h>

#include "jailed/import/stream.h"
#include "jailed/import/supervisor.h"
#include "jailed/import/unsquash.h"
#include "lib/base/path.h"

enum { TAR_BLOCK = 512 };

struct reader {
    entry_taker *take;
    void *context;
    struct stream *stream;
    struct archive *tar;
    bool padded;
    uint64_t data_end; /* of the last entry, in the stream */
};

static bool is_whiteout(const struct layer_entry *entry)
{
    AUTO_FREE char *clean = path_clean(entry->path);
    return strncmp(path_name(clean), WHITEOUT, strlen(WHITEOUT)) == 0;
}

bool entry_has_content(const struct layer_entry *entry)
{
    return S_ISREG(entry->mode) && !*entry->hard_link && !is_whiteout(entry);
}

bool layer_take_entry(void *tree, const struct layer_entry *entry, struct content **place,
                      struct error *error)
{
    *place = NULL;
    if (is_whiteout(entry))
        return tree_add_whiteout(tree, entry, error);
    struct node *node = tree_add(tree, entry, error);
    if (node && entry_has_content(entry))
        *place = &node->content;
    return node;
}

/* umoci's layers may end with their last file's last byte, which Docker accepts. */
static ssize_t feed_tar(struct archive *tar, void *argument, const void **bytes)
{
    static const char zeros[TAR_BLOCK];
    struct reader *reader = argument;
    ssize_t size = reader->padded ? 0 : stream_read(reader->stream, bytes);
    if (size != 0 || reader->padded)
        return size;
    reader->padded = true;
    *bytes = zeros;
    return (ssize_t)(-reader->stream->length % TAR_BLOCK);
}

static int64_t skip_tar(struct archive *tar, void *argument, int64_t size)
{
    struct reader *reader = argument;
    return (int64_t)stream_skip(reader->stream, (uint64_t)size);
}

static uint64_t position(const struct reader *reader)
{
    return (uint64_t)archive_filter_bytes(reader->tar, 0);
}

static bool damaged(const struct reader *reader)
{
    return stream_is_damaged(reader->stream, archive_error_string(reader->tar));
}

static bool spool_file(struct reader *reader, uint64_t size, struct content *content)
{
    static char block[64 << 10];
    for (*content = spool_begin(); content->size < size;) {
        size_t wanted = MIN(sizeof block, size - content->size);
        ssize_t got = archive_read_data(reader->tar, block, wanted);
        if (got < 0)
            return damaged(reader);
        /* The hole at the end of a sparse file is not yielded. */
        if (got == 0)
            memset(block, 0, wanted);
        if (!spool_add(content, block, got ? (size_t)got : wanted, reader->stream->error))
            return false;
    }
    return true;
}

static bool keep_file(struct reader *reader, struct archive_entry *header, struct content *content)
{
    const struct content *whole = reader->stream->content;
    uint64_t size = (uint64_t)archive_entry_size(header);
    uint64_t start = position(reader);
    bool in_place = reader->stream->packing == PACKING_NONE && !archive_entry_sparse_count(header);
    if (in_place) {
        if (archive_read_data_skip(reader->tar) != ARCHIVE_OK)
            return damaged(reader);
        if (position(reader) - start < size)
            return stream_is_damaged(reader->stream, "a file has less data than its size");
        *content = (struct content){.fd = whole->fd, .offset = whole->offset + start, .size = size};
    } else if (!spool_file(reader, size, content)) {
        return false;
    }
    /* A sparse file takes less room than its size. */
    reader->data_end = MIN(start + size, position(reader));
    return true;
}

static bool add_entry(struct reader *reader, struct archive_entry *header, struct error *error)
{
    AUTO_BUFFER struct buffer attributes = {0};
    const void *value;
    size_t size;
    archive_entry_xattr_reset(header);
    for (const char *name; archive_entry_xattr_next(header, &name, &value, &size) == ARCHIVE_OK;)
        attribute_encode(&(struct attribute){name, cursor_over(value, size)}, &attributes);
    struct layer_entry entry = {
        .path = archive_entry_pathname(header) ?: "",
        .hard_link = archive_entry_hardlink(header) ?: "",
        .target = archive_entry_symlink(header) ?: "",
        .mode = archive_entry_mode(header),
        .uid = (uint32_t)archive_entry_uid(header),
        .gid = (uint32_t)archive_entry_gid(header),
        .major = (uint32_t)archive_entry_rdevmajor(header),
        .minor = (uint32_t)archive_entry_rdevminor(header),
        .time = archive_entry_mtime(header),
        .size = (uint64_t)archive_entry_size(header),
        .attributes = cursor_over(buffer_bytes(&attributes), attributes.length),
    };
    reader->data_end = position(reader);
    if (entry.uid != archive_entry_uid(header) || entry.gid != archive_entry_gid(header))
        return fail(error, "its owner's number does not fit in 32 bits; make the image again");
    if (!*entry.hard_link && !(entry.mode & S_IFMT))
        return fail(error, "it is no kind of file; make the image again");
    struct content *place;
    return reader->take(reader->context, &entry, &place, error) &&
           (!place || keep_file(reader, header, place));
}

/* In the C locale, libarchive warns of a name that is not ASCII and leaves its bytes alone. In a
 * UTF-8 one it would normalise them. */
static bool is_usable(struct archive *tar, int result)
{
    return result == ARCHIVE_OK ||
           (result == ARCHIVE_WARN && strstr(archive_error_string(tar) ?: "", "be converted"));
}

static void archive_close(struct archive **tar)
{
    archive_read_free(*tar);
}

static bool read_tar(struct reader *reader, bool needs_end_mark, struct error *error)
{
    __attribute__((cleanup(archive_close))) struct archive *tar = reader->tar = archive_read_new();
    archive_read_support_format_tar(tar);
    archive_read_support_format_empty(tar);
    if (archive_read_open2(tar, reader, NULL, feed_tar, skip_tar, NULL) != ARCHIVE_OK)
        return !reader->stream->failed &&
               fail(error, "it is not a tar archive, plain or under gzip, zstd, xz or bzip2; give "
                           "an OCI layout or archive, a `docker save` archive, a root tarball or "
                           "a folder");
    struct archive_entry *header;
    for (int result; (result = archive_read_next_header(tar, &header)) != ARCHIVE_EOF;) {
        if (!is_usable(tar, result))
            return damaged(reader);
        if (!add_entry(reader, header, error))
            return fail_within(error, "%.200s", archive_entry_pathname(header) ?: "");
    }
    /* What follows the end mark counts for the digest, and for the compression's own check. */
    const void *ignored;
    while (!reader->padded && stream_read(reader->stream, &ignored) > 0)
        ;
    if (reader->stream->failed)
        return false;
    uint64_t needed = reader->data_end;
    if (needs_end_mark)
        needed = (uint64_t)archive_read_header_position(tar) + TAR_BLOCK;
    return needed <= reader->stream->length || stream_is_damaged(reader->stream, NULL);
}

bool layer_add(struct tree *tree, const struct layer *layer, const char *label, struct error *error)
{
    struct digest stored;
    if (layer->stored || layer->unpacked) {
        supervisor_step(layer->content->size, "checking %s", label);
        if (!content_digest(layer->content, &stored, error) ||
            !digest_check(&stored, layer->stored, error))
            return false;
    }
    supervisor_step(layer->content->size, "reading %s", label);
    AUTO_STREAM struct stream stream;
    if (!stream_open(&stream, layer->content, error) ||
        (stream.packing == PACKING_NONE && !digest_check(&stored, layer->unpacked, error)))
        return false;
    tree->layer++;
    bool read = read_tar(&(struct reader){layer_take_entry, tree, .stream = &stream},
                         !layer->unpacked, error);
    struct digest unpacked = hasher_finish(&stream.hasher);
    return read &&
           (stream.packing == PACKING_NONE || digest_check(&unpacked, layer->unpacked, error));
}

bool layer_read(struct content *content, struct digest *digest, entry_taker *take, void *context,
                struct error *error)
{
    AUTO_STREAM struct stream stream;
    if (!stream_open(&stream, content, error) ||
        !read_tar(&(struct reader){take, context, .stream = &stream}, false, error))
        return false;
    if (stream.packing != PACKING_NONE)
        *digest = hasher_finish(&stream.hasher);
    return true;
}

bool layer_add_listing(struct tree *tree, struct content *listing, struct error *error)
{
    AUTO_FREE void *bytes = heap_zeroed(listing->size);
    if (!content_read(listing, 0, bytes, listing->size, error))
        return false;
    tree->layer++;
    for (struct cursor cursor = cursor_over(bytes, listing->size); cursor.left > 0;) {
        struct layer_entry entry;
        INVARIANT(entry_decode(&cursor, &entry));
        struct node *node = tree_add(tree, &entry, error);
        if (!node)
            return fail_within(error, "%.200s", entry.path);
        if (S_ISREG(entry.mode) && !*entry.hard_link)
            node->content =
                (struct content){.fd = -1, .size = entry.size, .path = heap_string(entry.path)};
    }
    return true;
}

struct base {
    struct tree *tree;
    struct error *error;
};

static bool add_stored(struct unsquasher *from, const struct layer_entry *entry, void *context)
{
    const struct base *base = context;
    struct node *node = tree_add(base->tree, entry, base->error);
    if (!node || !S_ISREG(entry->mode) || *entry->hard_link)
        return node;
    const void *bytes;
    ssize_t size;
    for (node->content = spool_begin(); (size = unsquash_read(from, &bytes)) > 0;)
        if (!spool_add(&node->content, bytes, (size_t)size, base->error))
            return false;
    return size == 0;
}

bool layer_add_stored(struct tree *tree, struct error *error)
{
    tree->layer++;
    return unsquash(add_stored, &(struct base){tree, error}, error);
}
