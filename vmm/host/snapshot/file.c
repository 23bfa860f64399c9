#include "host/snapshot/file.h"

#include <endian.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "lib/base/descriptor.h"
#include "lib/formats/snapshot_file.h"
#include "lib/protocol/sparse.h"

static bool put_hashed(struct byte_stream *stream, void *bytes, size_t size)
{
    struct hashed_file *file = (struct hashed_file *)stream;
    hasher_add(&file->hasher, bytes, size);
    return write_all(file->fd, bytes, size);
}

static uint8_t block[SPARSE_RUN_MAX];

static bool put_whole(struct byte_stream *stream, const struct mosaic *file)
{
    for (uint64_t done = 0, step; done < file->size; done += step) {
        step = MIN(file->size - done, sizeof block);
        if (!mosaic_read(file, block, step, done) || !stream->transfer(stream, block, step))
            return false;
    }
    return true;
}

static bool write_parts(const struct snapshot *snapshot, const struct mosaic *parts, int file,
                        struct digest *digest)
{
    struct hashed_file to = {{put_hashed}, file, hasher_start()};
    AUTO_BUFFER struct buffer description = {0};
    AUTO_BUFFER struct buffer head = {0};

    snapshot_encode(snapshot, &description);
    buffer_add(&head, SNAPSHOT_MAGIC, sizeof SNAPSHOT_MAGIC - 1);
    uint32_t format = snapshot->has_users_linux ? SNAPSHOT_FORMAT : SNAPSHOT_FIRST_FORMAT;
    buffer_put_u32(&head, format);
    buffer_put_u32(&head, (uint32_t)description.length);
    for (size_t i = 0; i < snapshot_part_count(format); i++)
        buffer_put_u64(&head, parts[i].size);
    buffer_add(&head, buffer_bytes(&description), description.length);
    if (!put_hashed(&to.stream, buffer_bytes(&head), head.length))
        return false;
    for (size_t i = 0; i < PART_IMAGE; i++)
        if (snapshot->parts[i] >= 0 && !sparse_put_file(&to.stream, &parts[i]))
            return false;
    for (size_t i = PART_IMAGE; i < PART_COUNT; i++)
        if (!put_whole(&to.stream, &parts[i]))
            return false;
    struct digest check = digest_so_far(&to);
    bool written = put_hashed(&to.stream, check.hex, strlen(check.hex));
    *digest = hasher_finish(&to.hasher);
    return written;
}

bool snapshot_write(const struct snapshot *snapshot, int file, struct digest *digest)
{
    struct mosaic parts[PART_COUNT] = {0};
    bool written = true;
    for (size_t i = 0; i < PART_COUNT; i++)
        written = written && (snapshot->parts[i] < 0 || mosaic_open(&parts[i], snapshot->parts[i]));
    written = written && write_parts(snapshot, parts, file, digest);
    for (size_t i = 0; i < PART_COUNT; i++)
        mosaic_close(&parts[i]);
    return written;
}

bool snapshot_is_at(const char *path)
{
    char found[sizeof SNAPSHOT_MAGIC - 1];
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read_exact(fd, found, sizeof found) &&
           memcmp(found, SNAPSHOT_MAGIC, sizeof SNAPSHOT_MAGIC - 1) == 0;
}
