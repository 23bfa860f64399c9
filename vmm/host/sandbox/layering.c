#include "host/sandbox/layering.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/formats/mosaic_making.h"
#include "lib/protocol/sparse.h"

void layering_close(struct layering *layering)
{
    mosaic_close(&layering->memory);
    mosaic_close(&layering->disk);
    descriptor_close(&layering->written_blocks);
}

bool layering_begin(struct layering *layering, int machine, int scratch, uint64_t disk_size,
                    struct error *error)
{
    layering_close(layering);
    layering->written_blocks = memfd_create("written", MFD_CLOEXEC);
    return (layering->written_blocks >= 0 &&
            ftruncate(layering->written_blocks, (off_t)(disk_size / WRITTEN_BLOCK)) == 0 &&
            (machine < 0 ||
             (mosaic_open(&layering->memory, machine) && mosaic_open(&layering->disk, scratch)))) ||
           fail_errno(error, "cannot open the saved machine");
}

/* There, a checkpoint can give it a name. */
static int make_layer(struct error *error)
{
    AUTO_FREE char *folder = place_of_checkpoints(error);
    int layer = folder ? open_unnamed_file(folder) : -1;
    if (folder && layer < 0)
        error_set_errno(error, "cannot make a file in %s", folder);
    return layer;
}

/* With no runs, the layer is all of it. */
static int finish(struct mosaic *mosaic, int layer, const struct buffer *runs, struct error *error)
{
    AUTO_CLOSE int whole = runs ? -1 : reopen_read_only(layer);
    int bundle = (runs ? mosaic_lay(mosaic, layer, (const void *)buffer_bytes(runs),
                                    runs->length / sizeof(struct piece))
                       : mosaic_open(mosaic, whole))
                     ? mosaic_bundle(mosaic)
                     : -1;
    if (bundle < 0) {
        error_set_errno(error, "cannot save the machine");
        mosaic_close(mosaic);
    }
    return bundle;
}

int layering_save_memory(struct layering *layering, struct vm *vm, struct error *error)
{
    AUTO_BUFFER struct buffer runs = {0};
    AUTO_CLOSE int layer = make_layer(error);
    bool has_base = layering->memory.size > 0;
    if (vm_save(vm, layer, has_base ? MONITOR_SAVE_WRITTEN : MONITOR_SAVE_AND_LOG, &runs, error) &&
        layer >= 0)
        return finish(&layering->memory, layer, has_base ? &runs : NULL, error);
    mosaic_close(&layering->memory);
    return -1;
}

static bool list_written(const struct layering *layering, struct buffer *runs)
{
    static uint8_t marks[4096];
    for (off_t at = 0; (at = lseek(layering->written_blocks, at, SEEK_DATA)) >= 0;
         at += (off_t)sizeof marks) {
        ssize_t count = pread(layering->written_blocks, marks, sizeof marks, at);
        for (ssize_t first = 0, end; first < count; first = end + 1) {
            for (end = first; end < count && marks[end];)
                end++;
            struct piece run = {.offset = (uint64_t)(at + first) * WRITTEN_BLOCK,
                                .size = (uint64_t)(end - first) * WRITTEN_BLOCK};
            buffer_add(runs, &run, run.size ? sizeof run : 0);
        }
    }
    return errno == ENXIO;
}

static bool copy_runs(const struct mosaic *from, const struct buffer *runs, int to, bool is_new)
{
    const struct piece *run = (const void *)buffer_bytes(runs);
    for (size_t i = 0; i < runs->length / sizeof *run; i++)
        if (!mosaic_copy(from, run[i].offset, run[i].size, to, is_new))
            return false;
    return true;
}

int layering_save_disk(struct layering *layering, int scratch, bool is_frozen, struct error *error)
{
    AUTO_BUFFER struct buffer runs = {0};
    AUTO_MOSAIC struct mosaic passing = {0};
    AUTO_CLOSE int layer = make_layer(error);
    uint64_t size = layering->disk.size;
    AUTO_CLOSE int base = size && !is_frozen ? mosaic_bundle(&layering->disk) : -1;
    const struct mosaic live = {size, &(struct piece){0, size, 0, 0}, 1, {scratch}, 1};
    if (layer < 0)
        return -1;
    if (!(size ? list_written(layering, &runs) && ftruncate(layer, (off_t)size) == 0 &&
                     copy_runs(&live, &runs, layer, true) &&
                     (is_frozen || mosaic_open(&passing, base))
               : sparse_copy(scratch, layer)) ||
        (is_frozen && fallocate(layering->written_blocks,
                                FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, UINT32_MAX) < 0)) {
        error_set_errno(error, "cannot copy the writable disk");
        return -1;
    }
    return finish(is_frozen ? &layering->disk : &passing, layer, size ? &runs : NULL, error);
}

/* Adds where a piece of one is not also the other's. */
static void list_differences(const struct mosaic *one, const struct mosaic *other,
                             struct buffer *runs)
{
    struct stat files[2][MOSAIC_FILES_MAX];
    for (size_t i = 0; i < MAX(one->file_count, other->file_count); i++) {
        fstat(i < one->file_count ? one->files[i] : -1, &files[0][i]);
        fstat(i < other->file_count ? other->files[i] : -1, &files[1][i]);
    }
    for (const struct piece *piece = one->pieces; piece < one->pieces + one->count; piece++) {
        for (uint64_t at = piece->offset, end; at < piece->offset + piece->size; at = end) {
            const struct piece *found = mosaic_find(other, at);
            bool covers = found && found->offset <= at;
            end = MIN(piece->offset + piece->size,
                      !found ? UINT64_MAX : found->offset + (covers ? found->size : 0));
            if (!covers || files[0][piece->file].st_ino != files[1][found->file].st_ino ||
                files[0][piece->file].st_dev != files[1][found->file].st_dev)
                buffer_add(runs, &(struct piece){.offset = at, .size = end - at}, sizeof *piece);
        }
    }
}

bool layering_revert_disk(const struct layering *layering, int scratch, int target,
                          struct error *error)
{
    AUTO_BUFFER struct buffer runs = {0};
    AUTO_MOSAIC struct mosaic wanted = {0};
    if (!mosaic_open(&wanted, target) || !list_written(layering, &runs))
        return fail_errno(error, "cannot read the checkpoint's disk");
    list_differences(&layering->disk, &wanted, &runs);
    list_differences(&wanted, &layering->disk, &runs);
    return (layering->disk.size ? copy_runs(&wanted, &runs, scratch, false)
                                : ftruncate(scratch, 0) == 0 && part_flatten(target, scratch)) ||
           fail_errno(error, "cannot put back the writable disk");
}
