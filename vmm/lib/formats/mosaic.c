#include "lib/formats/mosaic.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/error.h"
#include "lib/base/heap.h"
#include "lib/base/passing.h"

/* Memory that is mapped in such stretches can still have huge pages between them. */
static const uint64_t STRETCH = 2 << 20;
enum { PARTS_AT_ONCE = 256 };

bool is_bundle_of_pieces(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode);
}

static bool open_plain(struct mosaic *mosaic, int fd)
{
    off_t size = lseek(fd, 0, SEEK_END);
    if (size < 0 || (mosaic->files[0] = descriptor_copy_above(fd, 0)) < 0)
        return false;
    mosaic->file_count = 1;
    mosaic->size = (uint64_t)size;
    for (uint64_t end = 0; end < mosaic->size;) {
        off_t data = lseek(fd, (off_t)end, SEEK_DATA),
              hole = data < 0 ? -1 : lseek(fd, data, SEEK_HOLE);
        if (hole < 0)
            return errno == ENXIO;
        uint64_t start = (uint64_t)data / STRETCH * STRETCH;
        if (mosaic->count == 0 || start != end)
            *ARRAY_PUSH(mosaic->pieces, mosaic->count) = (struct piece){start, 0, 0, start};
        end = MIN(roundup((uint64_t)hole, STRETCH), mosaic->size);
        mosaic->pieces[mosaic->count - 1].size = end - mosaic->pieces[mosaic->count - 1].offset;
    }
    return true;
}

bool mosaic_open(struct mosaic *mosaic, int fd)
{
    *mosaic = (struct mosaic){0};
    return (is_bundle_of_pieces(fd) ? mosaic_open_bundle : open_plain)(mosaic, fd);
}

bool mosaic_open_bundle(struct mosaic *mosaic, int fd)
{
    int fds[1 + MOSAIC_FILES_MAX], flags = MSG_PEEK | MSG_DONTWAIT;
    uint64_t numbers[2] = {0};
    ssize_t size = passing_receive(fd, numbers, sizeof numbers, fds, COUNT_OF(fds), &flags);
    AUTO_CLOSE int table = fds[0];
    while (mosaic->file_count < MOSAIC_FILES_MAX && fds[1 + mosaic->file_count] >= 0) {
        mosaic->files[mosaic->file_count] = fds[1 + mosaic->file_count];
        mosaic->file_count++;
    }
    errno = flags & MSG_CTRUNC ? EMFILE : EPROTO;
    if (size != sizeof numbers || flags & MSG_CTRUNC || numbers[1] > MOSAIC_PIECES_MAX)
        return false;
    mosaic->size = numbers[0];
    mosaic->count = numbers[1];
    mosaic->pieces = heap_zeroed((mosaic->count + 1) * sizeof *mosaic->pieces);
    return read_exact_at(table, mosaic->pieces, mosaic->count * sizeof *mosaic->pieces, 0) &&
           mosaic_is_sound(mosaic);
}

void mosaic_close(struct mosaic *mosaic)
{
    while (mosaic->file_count > 0)
        descriptor_close(&mosaic->files[--mosaic->file_count]);
    free(mosaic->pieces);
    *mosaic = (struct mosaic){0};
}

bool mosaic_is_sound(const struct mosaic *mosaic)
{
    uint64_t end = 0;
    errno = EPROTO;
    for (size_t i = 0; i < mosaic->count; i++) {
        const struct piece *piece = &mosaic->pieces[i];
        if (piece->offset < end || piece->offset > mosaic->size || piece->size == 0 ||
            piece->size > mosaic->size - piece->offset || piece->file >= mosaic->file_count ||
            piece->source > INT64_MAX / 2)
            return false;
        end = piece->offset + piece->size;
    }
    return mosaic->size <= INT64_MAX / 2;
}

const struct piece *mosaic_find(const struct mosaic *mosaic, uint64_t offset)
{
    size_t first = 0;
    for (size_t end = mosaic->count, middle; first < end;) {
        middle = first + (end - first) / 2;
        if (mosaic->pieces[middle].offset + mosaic->pieces[middle].size <= offset)
            first = middle + 1;
        else
            end = middle;
    }
    return first < mosaic->count ? &mosaic->pieces[first] : NULL;
}

ssize_t mosaic_read_some(const struct mosaic *mosaic, const struct iovec *parts, int count,
                         uint64_t offset)
{
    const struct piece *piece = mosaic_find(mosaic, offset);
    bool is_gap = !piece || piece->offset > offset;
    uint64_t end = !piece   ? MAX(mosaic->size, offset)
                   : is_gap ? piece->offset
                            : piece->offset + piece->size,
             size = 0;
    struct iovec within[PARTS_AT_ONCE];
    int taken = 0;
    for (; taken < MIN(count, PARTS_AT_ONCE) && offset + size < end;
         size += within[taken++].iov_len) {
        within[taken] =
            (struct iovec){parts[taken].iov_base, MIN(parts[taken].iov_len, end - offset - size)};
        if (is_gap)
            memset(within[taken].iov_base, 0, within[taken].iov_len);
    }
    return is_gap ? (ssize_t)size
                  : preadv(mosaic->files[piece->file], within, taken,
                           (off_t)(piece->source + offset - piece->offset));
}

bool mosaic_read(const struct mosaic *mosaic, void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t step = mosaic_read_some(
            mosaic, &(struct iovec){(uint8_t *)bytes + done, size - done}, 1, offset + done);
        errno = step ? errno : ENODATA;
        if (step <= 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(step, 0);
    }
    return true;
}
