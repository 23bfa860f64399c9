/* A file that is mostly zeros, as a stream: runs of a 64-bit offset, a 64-bit length and that many
 * bytes, in rising order, and then a run of no length. Each function leaves the cause of a failure
 * in errno; a malformed stream is EPROTO, and one that is cut off ENODATA. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/buffer.h"
#include "lib/formats/mosaic.h"

enum { SPARSE_RUN_MAX = 256 * 1024 };

/* Reads or writes exactly `size` bytes. Its owner may put it first in a structure of its own. */
struct byte_stream {
    bool (*transfer)(struct byte_stream *stream, void *bytes, size_t size);
};

/* Both leave out the pages that are all zeros. */
bool sparse_put_bytes(struct byte_stream *stream, uint64_t offset, const void *bytes, size_t size);
bool sparse_put_file(struct byte_stream *stream, const struct mosaic *file);
/* This one does not. */
bool sparse_put_run(struct byte_stream *stream, uint64_t offset, const void *bytes, size_t size);
bool sparse_put_end(struct byte_stream *stream);

/* Makes an empty file `size` bytes long, and writes the runs into it. If the file cannot take
 * them, the stream is still read to its end. `runs` may be NULL; else it gets a struct piece for
 * each. */
bool sparse_get_file(struct byte_stream *stream, int file, uint64_t size, struct buffer *runs);

/* For a part of a file that has nothing yet: it leaves out the pages that are all zeros. */
bool sparse_write_at(int file, const void *bytes, size_t size, uint64_t offset);

/* Copies one file's data into an empty one, sharing blocks where the file system can. */
bool sparse_copy(int from, int to);
