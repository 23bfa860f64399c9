#include "lib/formats/mosaic_making.h"

#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/buffer.h"
#include "lib/base/descriptor.h"
#include "lib/base/heap.h"
#include "lib/base/passing.h"
#include "lib/protocol/sparse.h"

enum { LAYERS_MAX = 32, LAYERS_AFTER_MERGING = 20, BLOCK = 256 * 1024 };

int mosaic_bundle(const struct mosaic *mosaic)
{
    int ends[2], fds[1 + MOSAIC_FILES_MAX];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    AUTO_CLOSE int bundle = ends[0], sender = ends[1];
    AUTO_CLOSE int table = fds[0] = memory_file_of(&(struct buffer){
        (uint8_t *)mosaic->pieces, .length = mosaic->count * sizeof *mosaic->pieces});
    memcpy(fds + 1, mosaic->files, mosaic->file_count * sizeof *fds);
    /* The descriptors that wait in all of a user's sockets count against this. */
    raise_descriptor_limit();
    const uint64_t numbers[] = {mosaic->size, mosaic->count};
    return table >= 0 &&
                   passing_send(sender, numbers, sizeof numbers, fds, 1 + mosaic->file_count) > 0
               ? descriptor_take(&bundle)
               : -1;
}

int part_copy(int fd)
{
    return is_bundle_of_pieces(fd) ? descriptor_copy_above(fd, 0) : reopen_read_only(fd);
}

bool mosaic_copy(const struct mosaic *mosaic, uint64_t offset, uint64_t size, int to, bool is_new)
{
    static uint8_t block[BLOCK];
    for (uint64_t end = offset + size, step; offset < end; offset += step) {
        step = MIN(end - offset, sizeof block);
        if (!mosaic_read(mosaic, block, step, offset) ||
            !(is_new ? sparse_write_at : write_all_at)(to, block, step, offset))
            return false;
    }
    return true;
}

bool part_flatten(int from, int to)
{
    AUTO_MOSAIC struct mosaic mosaic = {0};
    if (!is_bundle_of_pieces(from))
        return sparse_copy(from, to);
    bool is_copied = mosaic_open(&mosaic, from) && ftruncate(to, (off_t)mosaic.size) == 0;
    for (size_t i = 0; is_copied && i < mosaic.count; i++)
        is_copied = mosaic_copy(&mosaic, mosaic.pieces[i].offset, mosaic.pieces[i].size, to, true);
    return is_copied;
}

static void append(struct mosaic *to, const struct piece *of, uint64_t start, uint64_t end)
{
    struct piece piece = {start, end - start, of->file, of->source + start - of->offset};
    struct piece *last = to->count ? &to->pieces[to->count - 1] : NULL;
    if (end <= start)
        return;
    if (last && last->file == piece.file && last->offset + last->size == start &&
        last->source + last->size == piece.source)
        last->size += piece.size;
    else
        *ARRAY_PUSH(to->pieces, to->count) = piece;
}

static void overlay(struct mosaic *mosaic, uint64_t file, const struct piece *newer, size_t count)
{
    struct mosaic merged = {0};
    uint64_t done = 0;
    for (size_t i = 0, j = 0; j <= count; j++) {
        uint64_t next = j < count ? newer[j].offset : mosaic->size;
        for (; i < mosaic->count && mosaic->pieces[i].offset < next; i++) {
            const struct piece *old = &mosaic->pieces[i];
            append(&merged, old, MAX(old->offset, done), MIN(old->offset + old->size, next));
            if (old->offset + old->size > next)
                break;
        }
        done = j < count ? next + newer[j].size : next;
        append(&merged, &(struct piece){next, 0, file, next}, next, done);
    }
    free(mosaic->pieces);
    mosaic->pieces = merged.pieces;
    mosaic->count = merged.count;
}

/* Closes the files that no piece is in. Sets how much of each other one is used. */
static void drop_unused(struct mosaic *mosaic, uint64_t used[MOSAIC_FILES_MAX])
{
    uint64_t places[MOSAIC_FILES_MAX];
    size_t kept = 0;
    memset(used, 0, MOSAIC_FILES_MAX * sizeof *used);
    for (size_t i = 0; i < mosaic->count; i++)
        used[mosaic->pieces[i].file] += mosaic->pieces[i].size;
    for (size_t i = 0; i < mosaic->file_count; i++) {
        places[i] = kept;
        if (used[i] == 0 && i + 1 < mosaic->file_count) {
            close(mosaic->files[i]);
            continue;
        }
        used[kept] = used[i];
        mosaic->files[kept++] = mosaic->files[i];
    }
    mosaic->file_count = kept;
    for (size_t i = 0; i < mosaic->count; i++)
        mosaic->pieces[i].file = places[mosaic->pieces[i].file];
}

bool mosaic_lay(struct mosaic *mosaic, int file, const struct piece *pieces, size_t count)
{
    uint64_t used[MOSAIC_FILES_MAX];
    if ((mosaic->files[mosaic->file_count] = reopen_read_only(file)) < 0)
        return false;
    overlay(mosaic, mosaic->file_count++, pieces, count);
    drop_unused(mosaic, used);
    for (bool merges = mosaic->file_count > LAYERS_MAX;
         merges && mosaic->file_count > LAYERS_AFTER_MERGING;) {
        size_t newest = mosaic->file_count - 1, least = 0;
        for (size_t i = 0; i < newest; i++)
            least = used[i] < used[least] ? i : least;
        for (struct piece *piece = mosaic->pieces; piece < mosaic->pieces + mosaic->count;
             piece++) {
            if (piece->file != least)
                continue;
            if (!mosaic_copy(mosaic, piece->offset, piece->size, file, true))
                return false;
            *piece = (struct piece){piece->offset, piece->size, newest, piece->offset};
        }
        drop_unused(mosaic, used);
    }
    return true;
}
