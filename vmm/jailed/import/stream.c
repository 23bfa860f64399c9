#include "jailed/import/stream.h"

#include <string.h>
#include <sys/param.h>

#include "jailed/import/supervisor.h"
#include "lib/base/heap.h"
#include "lib/base/text.h"
#include "lib/protocol/import.h"

enum { BLOCK_SIZE = 64 << 10 };

/* libarchive could do gzip too, but it does not check the CRC, and nothing else guards a root
 * tarball. */
static const struct {
    size_t offset;
    const char *magic;
    enum packing packing;
} signatures[] = {
    {257, "ustar", PACKING_NONE}, /* whatever its first file's name looks like */
    {0, "\x1f\x8b\x08", PACKING_GZIP},
    {0, "\x28\xb5\x2f\xfd", PACKING_OTHER}, /* zstd */
    {1, "\x2a\x4d\x18", PACKING_OTHER},     /* zstd, from a skippable frame */
    {0, "\xfd\x37zXZ", PACKING_OTHER},
    {4, "1AY&SY", PACKING_OTHER}, /* bzip2 */
    {0, "", PACKING_NONE},
};

bool stream_is_damaged(struct stream *stream, const char *detail)
{
    if (!stream->failed)
        error_set(stream->error, "it is truncated or damaged (%s); get or make it again",
                  detail ?: "it ends early");
    stream->failed = true;
    return false;
}

static ssize_t take_input(struct stream *stream, const void **bytes)
{
    size_t size = MIN(BLOCK_SIZE, stream->content->size - stream->taken);
    if (!content_read(stream->content, stream->taken, stream->input, size, stream->error)) {
        stream->failed = true;
        return -1;
    }
    stream->taken += size;
    supervisor_advance(size);
    *bytes = stream->input;
    return (ssize_t)size;
}

static ssize_t read_gzip(struct stream *stream, const void **bytes)
{
    z_stream *gzip = &stream->gzip;
    *bytes = gzip->next_out = stream->output;
    for (gzip->avail_out = BLOCK_SIZE; gzip->avail_out > 0;) {
        const void *ignored;
        if (gzip->avail_in == 0) {
            ssize_t size = take_input(stream, &ignored);
            if (size < 0)
                return -1;
            gzip->next_in = stream->input;
            gzip->avail_in = (uInt)size;
        }
        /* Another member may follow one, and so may the zeros that fill a tape's block. */
        if (!stream->in_gzip_member && is_all_zeros(gzip->next_in, gzip->avail_in)) {
            gzip->avail_in = 0;
            if (stream->taken == stream->content->size)
                break;
            continue;
        }
        int result = inflate(gzip, Z_NO_FLUSH);
        stream->in_gzip_member = result != Z_STREAM_END;
        if (result == Z_STREAM_END) {
            inflateReset(gzip);
        } else if (result != Z_OK) {
            stream_is_damaged(stream, gzip->msg);
            return -1;
        }
    }
    return BLOCK_SIZE - gzip->avail_out;
}

static ssize_t read_other(struct stream *stream, const void **bytes)
{
    *bytes = stream->output;
    if (archive_format(stream->other) == ARCHIVE_FORMAT_EMPTY)
        return 0;
    ssize_t size = archive_read_data(stream->other, stream->output, BLOCK_SIZE);
    if (size < 0)
        stream_is_damaged(stream, archive_error_string(stream->other));
    return MAX(size, -1);
}

static ssize_t feed_other(struct archive *archive, void *stream, const void **bytes)
{
    return take_input(stream, bytes);
}

static bool open_other(struct stream *stream)
{
    struct archive *other = stream->other = archive_read_new();
    struct archive_entry *entry;
    archive_read_support_filter_zstd(other);
    archive_read_support_filter_xz(other);
    archive_read_support_filter_bzip2(other);
    archive_read_support_format_raw(other);
    archive_read_support_format_empty(other);
    int result = archive_read_open(other, stream, NULL, feed_other, NULL);
    if (result == ARCHIVE_OK)
        result = archive_read_next_header(other, &entry);
    return result >= ARCHIVE_OK || stream_is_damaged(stream, archive_error_string(other));
}

bool stream_open(struct stream *stream, struct content *content, struct error *error)
{
    *stream = (struct stream){.content = content,
                              .error = error,
                              .hasher = hasher_start(),
                              .input = heap_zeroed(BLOCK_SIZE),
                              .output = heap_zeroed(BLOCK_SIZE)};
    char head[512] = {0};
    if (!content_read(content, 0, head, MIN(sizeof head, content->size), error))
        return false;
    size_t i = 0;
    while (memcmp(head + signatures[i].offset, signatures[i].magic, strlen(signatures[i].magic)) !=
           0)
        i++;
    stream->packing = signatures[i].packing;
    if (stream->packing == PACKING_GZIP && inflateInit2(&stream->gzip, 16 + MAX_WBITS) != Z_OK)
        return fail(error, "the host is out of memory");
    return stream->packing != PACKING_OTHER || open_other(stream);
}

ssize_t stream_read(struct stream *stream, const void **bytes)
{
    static ssize_t (*const readers[])(struct stream *, const void **) = {
        [PACKING_NONE] = take_input, [PACKING_GZIP] = read_gzip, [PACKING_OTHER] = read_other};
    ssize_t size = readers[stream->packing](stream, bytes);
    if (size <= 0)
        return size;
    stream->length += (uint64_t)size;
    if (stream->length > IMPORT_BYTES_MAX) {
        stream->failed = true;
        error_set(stream->error, "it unpacks to more than %s; make the image smaller",
                  size_text(IMPORT_BYTES_MAX).text);
        return -1;
    }
    if (stream->packing != PACKING_NONE)
        hasher_add(&stream->hasher, *bytes, (size_t)size);
    return size;
}

uint64_t stream_skip(struct stream *stream, uint64_t size)
{
    size = stream->packing == PACKING_NONE ? MIN(size, stream->content->size - stream->taken) : 0;
    stream->taken += size;
    stream->length += size;
    supervisor_advance(size);
    return size;
}

void stream_close(struct stream *stream)
{
    if (stream->packing == PACKING_GZIP)
        inflateEnd(&stream->gzip);
    archive_read_free(stream->other);
    free(stream->input);
    free(stream->output);
}
