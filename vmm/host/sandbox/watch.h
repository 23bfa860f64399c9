/* Which files of the input disk the monitor must ask about, and which of those have been read.
 * Only regular files are watched: a link's target is a part of its folder's listing. */
#pragma once

#include "lib/base/error.h"
#include "lib/formats/packed_input.h"
#include "lib/protocol/watched.h"

struct watched_file {
    uint32_t input, extent;
    bool read;
};

struct watch {
    struct watched_table table;
    struct watched_file *files; /* one for each range */
    int fd;                     /* of the table, read-only; -1 if nothing is watched */
};

#define NO_WATCH ((struct watch){.fd = -1})

/* `chosen` has a bit for each input to watch. */
bool watch_open(struct watch *watch, const struct packed_input *inputs, size_t input_count,
                uint64_t chosen, struct error *error);
void watch_close(struct watch *watch);
/* Lets every read of these inputs through from now on. */
void watch_release_inputs(struct watch *watch, uint64_t released);
/* Likewise for the files in a stretch of the disk. */
void watch_release_range(struct watch *watch, uint64_t start, uint64_t end);

/* How many of an input's files have any content. */
uint64_t watch_readable_files(const struct packed_input *input);
/* The extents of one input that were read, as a list; and the reverse, which returns their number
 * and takes a list that is not trusted. */
json_t *watch_save(const struct watch *watch, uint32_t input);
uint64_t watch_restore(struct watch *watch, uint32_t input, const json_t *read);
