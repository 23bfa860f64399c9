/* Taking a body out of its framing as it arrives, and putting it into framing of our own. Chunk
 * extensions and trailers are dropped. */
#pragma once

#include "jailed/dial/http_fields.h"
#include "jailed/dial/http_head.h"

struct http_body {
    enum http_framing framing;
    enum { BODY_CONTENT, BODY_CHUNK_END, BODY_CHUNK_SIZE, BODY_TRAILERS, BODY_DONE } expects;
    uint64_t left; /* of the content, or of this chunk */
    unsigned trailer_count;
    bool of_response; /* whose lines may end in a bare LF */
};

struct http_body http_body_start(const struct http_head *head, enum http_framing framing);
/* Moves all that it can from `bytes` to `content`. The end of a FRAMING_CLOSE body is the caller's
 * to know. */
enum http_result http_body_read(struct http_body *body, struct buffer *bytes,
                                struct buffer *content, const char **problem);
/* Empties `content`. */
void http_body_put(enum http_framing framing, struct buffer *content, bool is_last,
                   struct buffer *bytes);
