/* Reading the head of an HTTP/1 message. Nothing here touches a socket. */
#pragma once

#include <stdbool.h>

#include "jailed/dial/http_fields.h"
#include "lib/base/buffer.h"

enum http_result { READ_PARTIAL, READ_WHOLE, READ_MALFORMED };

#define AUTO_HEAD __attribute__((cleanup(http_head_free)))

struct http_head_reader {
    bool of_responses;
    size_t checked; /* the bytes of a partial head that need no second look */
};

/* Takes a head from the front of `bytes` once it is whole. `problem` is a constant phrase. */
enum http_result http_head_read(struct http_head_reader *reader, struct buffer *bytes,
                                struct http_head *head, const char **problem);
/* For a head whose parts are in: sets its framing, and returns NULL or what is wrong with it. */
const char *http_head_settle(struct http_head *head);
void http_head_free(struct http_head *head);

/* How many bytes at the start of `text` may be in a token. */
size_t http_token_length(const char *text);
