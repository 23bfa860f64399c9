#include "jailed/restore/unpacking.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "lib/base/descriptor.h"
#include "lib/policy/units.h"
#include "lib/protocol/kernel.h"
#include "lib/protocol/machine.h"

static uint8_t block[SPARSE_RUN_MAX];

static bool get_hashed(struct byte_stream *stream, void *bytes, size_t size)
{
    struct hashed_file *file = (struct hashed_file *)stream;
    if (!read_exact(file->fd, bytes, size))
        return false;
    hasher_add(&file->hasher, bytes, size);
    return true;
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

bool unpacking_read_head(struct unpacking *unpacking, int file, struct error *error)
{
    *unpacking = (struct unpacking){{{get_hashed}, file, hasher_start()}, NO_SNAPSHOT, {0}};
    struct byte_stream *from = &unpacking->file.stream;
    struct snapshot *snapshot = &unpacking->snapshot;
    uint64_t *sizes = unpacking->sizes;
    char found[sizeof SNAPSHOT_MAGIC - 1];
    uint32_t format, length;
    if (!from->transfer(from, found, sizeof found) ||
        memcmp(found, SNAPSHOT_MAGIC, sizeof SNAPSHOT_MAGIC - 1) != 0)
        return fail(error, "it is not a snapshot; name a file that `cordon snapshot` wrote");
    if (!from->transfer(from, &format, sizeof format))
        return explain_errno(error);
    format = le32toh(format);
    if (format < SNAPSHOT_FIRST_FORMAT || format > SNAPSHOT_FORMAT)
        return fail(
            error, "it has format %u, and this version reads formats %d and %d; use a newer Cordon",
            format, SNAPSHOT_FIRST_FORMAT, SNAPSHOT_FORMAT);
    if (!from->transfer(from, &length, sizeof length) ||
        !from->transfer(from, sizes, snapshot_part_count(format) * sizeof *sizes))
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

/* Only hashes it if `file` is -1. */
static bool get_whole(struct byte_stream *from, int file, uint64_t size, const struct digest *named,
                      const char *else_how, struct error *error)
{
    struct hasher hasher = hasher_start();
    for (uint64_t done = 0, step; done < size; done += step) {
        step = MIN(size - done, sizeof block);
        if (!from->transfer(from, block, step) || (file >= 0 && !write_all(file, block, step)))
            return explain_errno(error);
        hasher_add(&hasher, block, step);
    }
    return strcmp(hasher_finish(&hasher).hex, named->hex) == 0 || damaged(else_how, error);
}

bool unpacking_read_parts(struct unpacking *unpacking, const int files[PART_COUNT],
                          struct error *error)
{
    struct byte_stream *from = &unpacking->file.stream;
    struct snapshot *snapshot = &unpacking->snapshot;
    const uint64_t *sizes = unpacking->sizes;
    for (size_t i = 0; i < PART_IMAGE; i++)
        if (sizes[i] && !sparse_get_file(from, files[i], sizes[i], NULL))
            return explain_errno(error);
    if (!get_whole(from, files[PART_IMAGE], sizes[PART_IMAGE], &snapshot->image.digest,
                   "its image is not the one that it names", error) ||
        (sizes[PART_MODULES] &&
         !get_whole(from, files[PART_MODULES], sizes[PART_MODULES], &snapshot->modules_digest,
                    "its modules are not the ones that it names", error)))
        return false;

    struct digest expected = digest_so_far(&unpacking->file), found = {0};
    if (!get_hashed(from, found.hex, strlen(expected.hex)))
        return explain_errno(error);
    snapshot->digest = digest_so_far(&unpacking->file);
    return (strcmp(expected.hex, found.hex) == 0 && !read_exact(unpacking->file.fd, block, 1)) ||
           damaged("its checksum is wrong", error);
}
