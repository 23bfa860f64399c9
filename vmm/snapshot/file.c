#include "snapshot/file.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/path.h"
#include "image/scratch_disk.h"
#include "policy/policy.h"
#include "protocol/kernel.h"
#include "protocol/machine.h"
#include "protocol/sparse.h"

static const char magic[16] = "cordon snapshot\n";

struct hashed_file {
    struct byte_stream stream;
    int fd;
    struct hasher hasher;
};

static bool put_hashed(struct byte_stream *stream, void *bytes, size_t size)
{
    struct hashed_file *file = (struct hashed_file *)stream;
    hasher_add(&file->hasher, bytes, size);
    return write_all(file->fd, bytes, size);
}

static bool get_hashed(struct byte_stream *stream, void *bytes, size_t size)
{
    struct hashed_file *file = (struct hashed_file *)stream;
    if (!read_exact(file->fd, bytes, size))
        return false;
    hasher_add(&file->hasher, bytes, size);
    return true;
}

static struct digest digest_so_far(const struct hashed_file *file)
{
    struct hasher copy = file->hasher;
    return hasher_finish(&copy);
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

static size_t part_count(uint32_t format)
{
    return format == SNAPSHOT_FIRST_FORMAT ? PART_MODULES : PART_COUNT;
}

bool snapshot_write(const struct snapshot *snapshot, int file, struct digest *digest)
{
    struct hashed_file to = {{put_hashed}, file, hasher_start()};
    AUTO_BUFFER struct buffer description = {0};
    AUTO_BUFFER struct buffer head = {0};
    struct stat parts[PART_COUNT] = {0};
    snapshot_encode(snapshot, &description);
    buffer_add(&head, magic, sizeof magic);
    uint32_t format = snapshot->has_users_linux ? SNAPSHOT_FORMAT : SNAPSHOT_FIRST_FORMAT;
    buffer_put_u32(&head, format);
    buffer_put_u32(&head, (uint32_t)description.length);
    for (size_t i = 0; i < part_count(format); i++) {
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
    char found[sizeof magic];
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read_exact(fd, found, sizeof found) &&
           memcmp(found, magic, sizeof magic) == 0;
}

static bool damaged(const char *how, struct error *error)
{
    return fail(error, "it is damaged: %s; use another copy, or take the snapshot again", how);
}

static bool explain_errno(struct error *error)
{
    if (errno == ENODATA || errno == EPROTO)
        return damaged(errno == ENODATA ? "it is cut short" : "a part of it is malformed", error);
    error_set_errno(error, "cannot copy it into the cache");
    return errno == ENOSPC && fail_remedy(error, "free some space there");
}

static bool get_head(struct byte_stream *from, struct snapshot *snapshot,
                     uint64_t sizes[PART_COUNT], struct error *error)
{
    char found[sizeof magic];
    uint32_t format, length;
    if (!from->transfer(from, found, sizeof found) || memcmp(found, magic, sizeof magic) != 0)
        return fail(error, "it is not a snapshot; name a file that `cordon snapshot` wrote");
    if (!from->transfer(from, &format, sizeof format))
        return explain_errno(error);
    format = le32toh(format);
    if (format < SNAPSHOT_FIRST_FORMAT || format > SNAPSHOT_FORMAT)
        return fail(
            error, "it has format %u, and this version reads formats %d and %d; use a newer Cordon",
            format, SNAPSHOT_FIRST_FORMAT, SNAPSHOT_FORMAT);
    if (!from->transfer(from, &length, sizeof length) ||
        !from->transfer(from, sizes, part_count(format) * sizeof *sizes))
        return explain_errno(error);
    length = le32toh(length);
    if (length > SNAPSHOT_DESCRIPTION_MAX)
        return damaged("its description is too long", error);

    AUTO_BUFFER struct buffer description = {0};
    if (!from->transfer(from, buffer_reserve(&description, length), length))
        return explain_errno(error);
    struct cursor cursor = cursor_over(buffer_bytes(&description), length);
    if (!snapshot_decode(&cursor, snapshot))
        return damaged("its description is malformed, or is of a machine that no policy could have",
                       error);
    for (size_t i = 0; i < PART_COUNT; i++)
        sizes[i] = le64toh(sizes[i]);
    return (sizes[PART_MACHINE] == snapshot->memory + FROZEN_STATE_SIZE &&
            sizes[PART_SCRATCH] == snapshot->disk &&
            !sizes[PART_INPUTS] == !snapshot->input_count && sizes[PART_INPUTS] <= 16 * TIB &&
            sizes[PART_IMAGE] <= TIB && sizes[PART_MODULES] <= MODULES_DISK_MAX &&
            !sizes[PART_MODULES] == !snapshot_has_part(snapshot, PART_MODULES)) ||
           damaged("its parts do not fit its description", error);
}

static bool keep_part(int *part, int file, struct error *error)
{
    *part = reopen_read_only(file);
    return *part >= 0 || explain_errno(error);
}

static bool get_part(struct byte_stream *from, int *part, uint64_t size, struct error *error)
{
    AUTO_CLOSE int file = scratch_file_make(error);
    return file >= 0 && (sparse_get_file(from, file, size) || explain_errno(error)) &&
           keep_part(part, file, error);
}

/* Only hashes it if `file` is -1. */
static bool get_whole(struct byte_stream *from, int file, uint64_t size, struct digest *digest,
                      struct error *error)
{
    struct hasher hasher = hasher_start();
    for (uint64_t done = 0, step; done < size; done += step) {
        step = MIN(size - done, sizeof block);
        if (!from->transfer(from, block, step) || (file >= 0 && !write_all(file, block, step)))
            return explain_errno(error);
        hasher_add(&hasher, block, step);
    }
    *digest = hasher_finish(&hasher);
    return true;
}

/* The host's own copy of the image stands in only for the very bytes that the snapshot holds, so
 * naming an image gets a snapshot nothing. */
static bool get_image(struct byte_stream *from, struct snapshot *snapshot, uint64_t size,
                      struct error *error)
{
    __attribute__((cleanup(image_close))) struct image own = NO_IMAGE;
    bool has_own = image_open(&own, snapshot->image_name, error) &&
                   strcmp(own.digest.hex, snapshot->image.digest.hex) == 0;
    AUTO_CLOSE int file = has_own ? -1 : scratch_file_make(error);
    struct digest digest;
    if ((!has_own && file < 0) || !get_whole(from, file, size, &digest, error))
        return false;
    if (strcmp(digest.hex, snapshot->image.digest.hex) != 0)
        return damaged("its image is not the one that it names", error);
    return keep_part(&snapshot->parts[PART_IMAGE], has_own ? own.fd : file, error);
}

static bool get_modules(struct byte_stream *from, struct snapshot *snapshot, uint64_t size,
                        struct error *error)
{
    AUTO_CLOSE int file = scratch_file_make(error);
    struct digest digest;
    if (file < 0 || !get_whole(from, file, size, &digest, error))
        return false;
    if (strcmp(digest.hex, snapshot->modules_digest.hex) != 0)
        return damaged("its modules are not the ones that it names", error);
    return keep_part(&snapshot->parts[PART_MODULES], file, error);
}

static bool get_snapshot(struct hashed_file *from, struct snapshot *snapshot, struct error *error)
{
    uint64_t sizes[PART_COUNT] = {0};
    if (!get_head(&from->stream, snapshot, sizes, error))
        return false;
    for (size_t i = 0; i < PART_IMAGE; i++)
        if (sizes[i] && !get_part(&from->stream, &snapshot->parts[i], sizes[i], error))
            return false;
    if (!get_image(&from->stream, snapshot, sizes[PART_IMAGE], error) ||
        (sizes[PART_MODULES] && !get_modules(&from->stream, snapshot, sizes[PART_MODULES], error)))
        return false;
    struct digest expected = digest_so_far(from), found = {0};
    if (!get_hashed(&from->stream, found.hex, strlen(expected.hex)))
        return explain_errno(error);
    snapshot->digest = digest_so_far(from);
    return (strcmp(expected.hex, found.hex) == 0 && !read_exact(from->fd, block, 1)) ||
           damaged("its checksum is wrong", error);
}

bool snapshot_read(struct snapshot *snapshot, const char *path, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot read %s", path);
    snapshot->path = path_resolve(path) ?: heap_string(path);
    struct hashed_file from = {{get_hashed}, fd, hasher_start()};
    return get_snapshot(&from, snapshot, error) || fail_within(error, "cannot restore %s", path);
}
