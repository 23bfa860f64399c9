#include "lib/protocol/sparse.h"

#include <endian.h>
#include <errno.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/descriptor.h"

enum { PAGE = 4096 };

struct run_header {
    uint64_t offset, length;
};

static uint8_t block[SPARSE_RUN_MAX];

static bool is_zero_page(const uint8_t *bytes, size_t left)
{
    typedef uint64_t __attribute__((aligned(1), may_alias)) word;
    if (left < PAGE)
        return bytes[0] == 0 && memcmp(bytes, bytes + 1, left - 1) == 0;
    for (const word *at = (const word *)bytes; at < (const word *)(bytes + PAGE); at += 8)
        if (at[0] | at[1] | at[2] | at[3] | at[4] | at[5] | at[6] | at[7])
            return false;
    return true;
}

/* Moves `*start` to the next run of pages that hold something, and returns its length. */
static size_t next_run(const uint8_t *bytes, size_t size, size_t *start)
{
    while (*start < size && is_zero_page(bytes + *start, size - *start))
        *start = MIN(*start + PAGE, size);
    size_t end = *start;
    while (end < size && end - *start < SPARSE_RUN_MAX && !is_zero_page(bytes + end, size - end))
        end = MIN(end + PAGE, size);
    return end - *start;
}

static bool put_header(struct byte_stream *stream, uint64_t offset, uint64_t length)
{
    struct run_header header = {htole64(offset), htole64(length)};
    return stream->transfer(stream, &header, sizeof header);
}

bool sparse_put_run(struct byte_stream *stream, uint64_t offset, const void *bytes, size_t size)
{
    for (size_t at = 0, length; (length = MIN(size - at, SPARSE_RUN_MAX)); at += length)
        if (!put_header(stream, offset + at, length) ||
            !stream->transfer(stream, (uint8_t *)bytes + at, length))
            return false;
    return true;
}

bool sparse_write_at(int file, const void *bytes, size_t size, uint64_t offset)
{
    for (size_t at = 0, length; (length = next_run(bytes, size, &at)); at += length)
        if (!write_all_at(file, (const uint8_t *)bytes + at, length, offset + at))
            return false;
    return true;
}

bool sparse_put_bytes(struct byte_stream *stream, uint64_t offset, const void *bytes, size_t size)
{
    for (size_t at = 0, length; (length = next_run(bytes, size, &at)); at += length)
        if (!sparse_put_run(stream, offset + at, (const uint8_t *)bytes + at, length))
            return false;
    return true;
}

bool sparse_put_end(struct byte_stream *stream)
{
    return put_header(stream, 0, 0);
}

/* Reads the next stretch of data at or after `*offset` into `block`. A size of 0 is the end. */
static bool read_data(int file, uint64_t *offset, size_t *size)
{
    off_t start = lseek(file, (off_t)*offset, SEEK_DATA);
    off_t end = start < 0 ? -1 : lseek(file, start, SEEK_HOLE);
    *size = 0;
    if (end < 0)
        return errno == ENXIO;
    *offset = (uint64_t)start;
    *size = MIN((size_t)(end - start), sizeof block);
    return read_exact_at(file, block, *size, *offset);
}

bool sparse_put_file(struct byte_stream *stream, const struct mosaic *file)
{
    for (const struct piece *piece = file->pieces; piece < file->pieces + file->count; piece++) {
        for (uint64_t at = piece->offset, size;
             (size = MIN(piece->offset + piece->size - at, sizeof block)); at += size)
            if (!mosaic_read(file, block, size, at) || !sparse_put_bytes(stream, at, block, size))
                return false;
    }
    return sparse_put_end(stream);
}

bool sparse_get_file(struct byte_stream *stream, int file, uint64_t size, struct buffer *runs)
{
    int failure = ftruncate(file, (off_t)size) < 0 ? errno : 0;
    for (uint64_t done = 0;;) {
        struct run_header header;
        if (!stream->transfer(stream, &header, sizeof header))
            return false;
        uint64_t offset = le64toh(header.offset), length = le64toh(header.length);
        errno = failure;
        if (length == 0)
            return !failure;
        if (length > sizeof block || offset < done || offset > size || length > size - offset) {
            errno = EPROTO;
            return false;
        }
        if (!stream->transfer(stream, block, length))
            return false;
        if (runs)
            buffer_add(runs, &(struct piece){.offset = offset, .size = length},
                       sizeof(struct piece));
        if (!failure && !sparse_write_at(file, block, length, offset))
            failure = errno;
        done = offset + length;
    }
}

bool sparse_copy(int from, int to)
{
    struct stat status;
    if (ioctl(to, FICLONE, from) == 0)
        return true;
    if (fstat(from, &status) < 0 || ftruncate(to, status.st_size) < 0)
        return false;
    size_t size;
    for (uint64_t offset = 0; read_data(from, &offset, &size); offset += size) {
        if (size == 0)
            return true;
        if (!sparse_write_at(to, block, size, offset))
            return false;
    }
    return false;
}
