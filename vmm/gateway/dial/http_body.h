/* Taking a body out of its framing as it arrives, and putting it into framing of our own. Chunk
 * extensions and trailers are checked and dropped. */
#pragma once

#include "gateway/dial/http_head.h"

struct http_body {
    enum http_framing framing;
    enum { BODY_CONTENT, BODY_CHUNK_END, BODY_CHUNK_SIZE, BODY_TRAILERS, BODY_DONE } expects;
    uint64_t left; /* of the content, or of this chunk */
    unsigned trailer_count;
};

struct http_body http_body_start(enum http_framing framing, uint64_t length);
/* Moves all that it can from `bytes` to `content`. The end of a FRAMING_CLOSE body is the caller's
 * to know. */
enum http_result http_body_read(struct http_body *body, struct buffer *bytes,
                                struct buffer *content, const char **problem);
void http_body_put(const struct http_body *body, const struct buffer *content, bool is_last,
                   struct buffer *bytes);
