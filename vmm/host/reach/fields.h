/* Reading a listing, and the phrases that its forms share. */
#pragma once

#include <jansson.h>

#include "lib/base/buffer.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name that it declares */
#define EACH(item, object, key) \
    for (json_t *item##_list = json_object_get(object, key), *item = NULL; item##_list; \
         item##_list = NULL) \
        for (size_t item##_index = 0; (item = json_array_get(item##_list, item##_index)); \
             item##_index++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* NULL if it is not a string. */
static inline const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static inline uint64_t number_at(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

static inline bool true_at(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static inline size_t count_at(const json_t *object, const char *key)
{
    return json_array_size(json_object_get(object, key));
}

PRINTF_LIKE(2) void phrase_add(struct buffer *phrase, const char *format, ...);
/* Adds nothing for an empty list; else `before`, and its strings or numbers with commas between. */
void phrase_add_list(struct buffer *phrase, const char *before, const json_t *object,
                     const char *key);
/* Where a rule leads, and what it lets through. */
void phrase_add_destination(struct buffer *phrase, const json_t *rule);
void phrase_add_bounds(struct buffer *phrase, const json_t *rule);
void phrase_add_tripwire(struct buffer *phrase, const json_t *tripwire);
