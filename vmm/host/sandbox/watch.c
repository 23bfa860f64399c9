#include "host/sandbox/watch.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/descriptor.h"

static bool has_content(const struct extent *extent)
{
    return S_ISREG(extent->mode) && extent->size > 0;
}

uint64_t watch_readable_files(const struct packed_input *input)
{
    uint64_t count = 0;
    for (size_t i = 0; i < input->map.count; i++)
        count += has_content(&input->map.extents[i]);
    return count;
}

static bool make_table(struct watch *watch, size_t count)
{
    size_t size = count * sizeof *watch->table.ranges;
    AUTO_CLOSE int file = memfd_create("watched", MFD_CLOEXEC);
    void *ranges = file >= 0 && ftruncate(file, (off_t)size) == 0
                       ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
    if (ranges == MAP_FAILED)
        return false;
    watch->table = (struct watched_table){ranges, count};
    watch->fd = reopen_read_only(file);
    return watch->fd >= 0;
}

bool watch_open(struct watch *watch, const struct packed_input *inputs, size_t input_count,
                uint64_t chosen, struct error *error)
{
    size_t count = 0;
    for (uint32_t input = 0; input < input_count; input++)
        for (uint32_t i = 0; chosen >> input & 1 && i < inputs[input].map.count; i++)
            if (has_content(&inputs[input].map.extents[i]))
                *ARRAY_PUSH(watch->files, count) = (struct watched_file){input, i, false};
    if (count > 0 && !make_table(watch, count))
        return fail_errno(error, "cannot prepare the watch on the input disk");
    uint64_t end = 0;
    for (size_t i = 0; i < count; i++) {
        const struct watched_file *file = &watch->files[i];
        const struct extent *extent = &inputs[file->input].map.extents[file->extent];
        if (extent->offset < end || __builtin_add_overflow(extent->offset, extent->size, &end))
            return fail(error, "the snapshot is damaged: its inputs' files overlap; use another");
        watch->table.ranges[i] = (struct watched_range){extent->offset, end, true};
    }
    return true;
}

void watch_close(struct watch *watch)
{
    if (watch->table.ranges)
        munmap(watch->table.ranges, watch->table.count * sizeof *watch->table.ranges);
    descriptor_close(&watch->fd);
    free(watch->files);
    *watch = NO_WATCH;
}

void watch_release_inputs(struct watch *watch, uint64_t released)
{
    for (size_t i = 0; released && i < watch->table.count; i++)
        if (released >> watch->files[i].input & 1)
            watch->table.ranges[i].armed = false;
}

void watch_release_range(struct watch *watch, uint64_t start, uint64_t end)
{
    FOR_EACH_WATCHED (i, watch->table, start, end)
        watch->table.ranges[i].armed = false;
}

json_t *watch_save(const struct watch *watch, uint32_t input)
{
    json_t *read = json_array();
    for (size_t i = 0; i < watch->table.count; i++)
        if (watch->files[i].input == input && watch->files[i].read)
            json_array_append_new(read, json_integer(watch->files[i].extent));
    return read;
}

uint64_t watch_restore(struct watch *watch, uint32_t input, const json_t *read)
{
    size_t taken = 0;
    for (size_t i = 0; i < watch->table.count && taken < json_array_size(read); i++) {
        struct watched_file *file = &watch->files[i];
        if (file->input == input &&
            file->extent == json_integer_value(json_array_get(read, taken))) {
            file->read = true;
            watch->table.ranges[i].armed = false;
            taken++;
        }
    }
    return taken;
}
