/* The head of an HTTP message: finding its fields, and writing them. */
#pragma once

#include "lib/base/buffer.h"

enum { HTTP_HEAD_MAX = 65536, HTTP_FIELDS_MAX = 256 };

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

/* Takes an underscore for a dash, as servers do that make variables of fields. */
bool http_field_is(const struct http_field *field, const char *name);
/* `names` ends with NULL. */
bool http_field_is_among(const struct http_field *field, const char *const *names);
/* The value of the last field of that name, or NULL. `count` may be NULL. */
const char *http_head_find(const struct http_head *head, const char *name, size_t *count);
/* Whether such a field has this among the items of its list. */
bool http_head_lists(const struct http_head *head, const char *name, const char *item);
void http_head_add(struct http_head *head, const char *name, const char *value);
/* The two fields that ask for one, or grant it. */
void http_head_add_websocket(struct http_head *head);
void http_head_remove(struct http_head *head, const char *name);

/* The fields that are about one connection or its framing, and so are never copied to another. */
extern const char *const http_fields_of_hop[];
/* As HTTP/1, with fields of our own for its `framing` and for `closes`. */
void http_head_put(const struct http_head *head, struct buffer *bytes);
