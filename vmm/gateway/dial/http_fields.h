/* Finding a head's fields, and writing them. */
#pragma once

#include "gateway/dial/http_head.h"

/* Takes an underscore for a dash, as servers do that make variables of fields. */
bool http_field_is(const struct http_field *field, const char *name);
/* `names` ends with NULL. */
bool http_field_is_among(const struct http_field *field, const char *const *names);
/* The value of the last field of that name, or NULL. `count` may be NULL. */
const char *http_head_find(const struct http_head *head, const char *name, size_t *count);

/* Whether a field is about one connection or its framing, and so is never copied to another. */
bool http_field_is_of_hop(const struct http_field *field);
void http_put_field(struct buffer *bytes, const char *name, const char *value);
/* Our own fields in place of those, and the empty line. */
void http_put_end_of_head(struct buffer *bytes, const struct http_head *head, bool closes);
