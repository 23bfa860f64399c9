/* Arguments, variables and paths in JSON, byte for byte: a string where they are UTF-8, and else an
 * object whose `hex` has their bytes. */
#pragma once

#include <jansson.h>

#include "lib/base/heap.h"

/* NULL becomes null. */
json_t *exact_json(const char *text);
json_t *exact_json_list(const struct string_list *list);

/* Each takes null, or no value at all, for nothing. Neither accepts a NUL. `*text` is new. */
bool exact_text(const json_t *value, char **text);
bool exact_texts(const json_t *array, struct string_list *list);
