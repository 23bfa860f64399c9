/* The head of an HTTP message, and reading one of HTTP/1. Nothing here touches a socket. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

enum { HTTP_HEAD_MAX = 65536, HTTP_FIELDS_MAX = 256 };

enum http_result { READ_PARTIAL, READ_WHOLE, READ_MALFORMED };
enum http_framing { FRAMING_NONE, FRAMING_LENGTH, FRAMING_CHUNKS, FRAMING_CLOSE };

struct http_field {
    char *name;
    char *value; /* with no white space around it */
};

/* It owns its strings, which hold no control character but tabs. */
struct http_head {
    char *method; /* of a request */
    char *target;
    unsigned status; /* of a response */
    char *reason;
    unsigned minor_version;
    struct http_field *fields;
    size_t field_count;
    enum http_framing framing; /* as the fields declare it: never FRAMING_CLOSE */
    uint64_t length;
    bool closes; /* no message follows it */
};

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
