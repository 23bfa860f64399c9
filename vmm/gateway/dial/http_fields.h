/* Finding a head's fields, and writing them. */
#pragma once

#include "gateway/dial/http_head.h"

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
