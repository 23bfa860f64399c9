#include "host/snapshot/working_set.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/protocol/machine.h"

#define PRESENT (UINT64_C(1) << 63)
#define FROM_FILE (UINT64_C(1) << 61)

enum { MAPS_SIZE_MAX = 1024 * 1024 };

struct runs {
    struct page_run *items;
    size_t count;
};

static void add_page(struct runs *runs, struct page_run page)
{
    struct page_run *last = runs->count ? &runs->items[runs->count - 1] : NULL;
    if (last && last->written == page.written && last->offset + last->size == page.offset &&
        last->size < PAGE_RUN_SIZE_MAX)
        last->size += page.size;
    else if (runs->count < PAGE_RUNS_MAX)
        *ARRAY_PUSH(runs->items, runs->count) = page;
}

/* A line of `maps` has START-END, the permissions, the offset, the device and the inode. */
static void add_mapping(struct runs *runs, char *line, int pagemap, ino_t inode)
{
    uint64_t start = strtoull(line, &line, 16), end = strtoull(line + 1, &line, 16);
    uint64_t offset = strtoull(strchrnul(line + 1, ' '), &line, 16);
    if (strtoull(strchrnul(line + 1, ' '), NULL, 10) != inode)
        return;
    uint32_t page = (uint32_t)sysconf(_SC_PAGESIZE);
    size_t count = (end - start) / page;
    AUTO_FREE uint64_t *entries = heap_zeroed(count * sizeof *entries);
    if (!read_exact_at(pagemap, entries, count * sizeof *entries, start / page * sizeof *entries))
        return;
    for (size_t i = 0; i < count; i++)
        if (entries[i] & PRESENT)
            add_page(runs, (struct page_run){offset + i * page, page, !(entries[i] & FROM_FILE)});
}

void working_set_record(int template, pid_t monitor)
{
    AUTO_FREE char *path = heap_format("/proc/%d", monitor);
    AUTO_CLOSE int process = open(path, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int pagemap = openat(process, "pagemap", O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER struct buffer maps = {0};
    struct stat status;
    if (fstat(template, &status) < 0 || !read_file(process, "maps", MAPS_SIZE_MAX, &maps))
        return;
    struct runs runs = {0};
    for (char *rest = buffer_text(&maps), *line; (line = strsep(&rest, "\n")) && *line;)
        add_mapping(&runs, line, pagemap, status.st_ino);
    write_all_at(template, runs.items, runs.count * sizeof *runs.items, (uint64_t)status.st_size);
    free(runs.items);
}

uint32_t working_set_runs(int template, uint64_t memory)
{
    off_t extra = lseek(template, 0, SEEK_END) - (off_t)(memory + FROZEN_STATE_SIZE);
    return extra > 0 ? (uint32_t)MIN((size_t)extra / sizeof(struct page_run), PAGE_RUNS_MAX) : 0;
}
