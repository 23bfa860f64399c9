/* A content's bytes, decompressed if they begin like gzip, zstd, xz or bzip2. */
#pragma once

#include <archive.h>
#include <zlib.h>

#include "jailed/import/content.h"

struct stream {
    struct content *content;
    struct error *error;
    bool failed; /* and `error` says why */
    enum packing { PACKING_NONE, PACKING_GZIP, PACKING_OTHER } packing;
    uint64_t taken;       /* of the content */
    uint64_t length;      /* yielded or skipped so far */
    struct hasher hasher; /* of what was yielded, unless it was not packed */
    z_stream gzip;
    bool in_gzip_member;
    struct archive *other;
    uint8_t *input, *output;
};

#define AUTO_STREAM __attribute__((cleanup(stream_close)))

bool stream_open(struct stream *stream, struct content *content, struct error *error);
/* Yields the next bytes, which are valid until the next call. 0 at the end; -1 on failure. */
ssize_t stream_read(struct stream *stream, const void **bytes);
/* Passes over up to `size` bytes where that saves reading them, and returns how many. */
uint64_t stream_skip(struct stream *stream, uint64_t size);
void stream_close(struct stream *stream);

/* Fails for bytes that are not what their format promises, unless the stream has already failed. */
bool stream_is_damaged(struct stream *stream, const char *detail);
