/* A recording's file, in WARC 1.1. docs/recordings.md has the format. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/digest.h"
#include "lib/base/error.h"

/* Where the bytes of a file are. */
struct stretch {
    uint64_t offset, size;
};

struct warc_exchange {
    const char *address; /* its URL */
    struct digest key;
    const struct buffer *request_head, *response_head;
    const struct stretch *body; /* in the spool */
    size_t body_count;
};

/* Appends both of its records, or nothing. Leaves the cause in errno. */
bool warc_append(int file, int spool, const struct warc_exchange *exchange);

/* The responses of a recording, which anyone may have written. */
struct warc_index {
    struct warc_response {
        struct digest key;
        struct stretch message;
        size_t served; /* in the first of a key's: how many of them were */
    } * responses;
    size_t count;
};

bool warc_read_index(int file, struct warc_index *index, struct error *error);

/* Those with the same key come in their order, and then the last comes again. NULL if there is
 * none. */
const struct stretch *warc_next_response(struct warc_index *index, const struct digest *key);
