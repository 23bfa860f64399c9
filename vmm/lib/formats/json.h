/* JSON values from bytes that need not be UTF-8. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "lib/base/heap.h"

/* Has Jansson end the program when memory runs out, as the rest of the heap does. Else it leaves
 * out, in silence, the fields that it has no room for. */
void json_use_checked_heap(void);

/* A byte that is not UTF-8 becomes \xNN. NULL becomes null. */
json_t *json_text(const char *text);
json_t *json_bytes(const void *bytes, size_t size);
json_t *json_texts(const struct string_list *list);
/* An object, from strings of the form KEY=VALUE. */
json_t *labels_json(const struct string_list *labels);
/* The number, or null for 0: a limit that is not set. */
json_t *json_limit(uint64_t limit);
/* A time by the wall clock, in UTC, as RFC 3339 writes it. */
json_t *json_time(int64_t time);
/* Compact, in ASCII alone, so that no character in it means anything to a terminal. */
char *json_line(const json_t *value);

/* An object's text under `key`; "" if it has none. */
const char *record_text(const json_t *record, const char *key);
