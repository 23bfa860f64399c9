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

static bool put_whole(struct byte_stream *stream, int file, uint64_t size)
{
    for (uint64_t done = 0, step; done < size; done += step) {
        step = MIN(size - done, sizeof block);
        if (!read_exact_at(file, block, step, done) || !stream->transfer(stream, block, step))
            return false;
    }
    return true;
}

bool snapshot_write(const struct snapshot *snapshot, int file, struct digest *digest)
{
    struct hashed_file to = {{put_hashed}, file, hasher_start()};
    AUTO_BUFFER struct buffer description = {0};
    AUTO_BUFFER struct buffer head = {0};
    struct stat parts[PART_COUNT] = {0};
    snapshot_encode(snapshot, &description);
    buffer_add(&head, SNAPSHOT_MAGIC, sizeof SNAPSHOT_MAGIC - 1);
    uint32_t format = snapshot->has_users_linux ? SNAPSHOT_FORMAT : SNAPSHOT_FIRST_FORMAT;
    buffer_put_u32(&head, format);
    buffer_put_u32(&head, (uint32_t)description.length);
    for (size_t i = 0; i < snapshot_part_count(format); i++) {
        if (snapshot->parts[i] >= 0 && fstat(snapshot->parts[i], &parts[i]) < 0)
            return false;
        buffer_put_u64(&head, (uint64_t)parts[i].st_size);
    }
    buffer_add(&head, buffer_bytes(&description), description.length);
    if (!put_hashed(&to.stream, buffer_bytes(&head), head.length))
        return false;
    for (size_t i = 0; i < PART_IMAGE; i++)
        if (snapshot->parts[i] >= 0 && !sparse_put_file(&to.stream, snapshot->parts[i]))
            return false;
    for (size_t i = PART_IMAGE; i < PART_COUNT; i++)
        if (!put_whole(&to.stream, snapshot->parts[i], (uint64_t)parts[i].st_size))
            return false;
    struct digest check = digest_so_far(&to);
    bool written = put_hashed(&to.stream, check.hex, strlen(check.hex));
    *digest = hasher_finish(&to.hasher);
    return written;
}

bool snapshot_is_at(const char *path)
{
    char found[sizeof SNAPSHOT_MAGIC - 1];
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read_exact(fd, found, sizeof found) &&
           memcmp(found, SNAPSHOT_MAGIC, sizeof SNAPSHOT_MAGIC - 1) == 0;
}
