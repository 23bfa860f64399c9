/* gitignore patterns. */
#pragma once

#include <stdbool.h>

#include "lib/base/heap.h"

enum ignore_verdict { IGNORE_UNMATCHED, IGNORE_EXCLUDED, IGNORE_INCLUDED };

/* The last pattern that matches decides. `path` is relative to where the patterns apply, and the
 * caller has already asked about each folder above it. */
enum ignore_verdict ignore_match(const struct string_list *patterns, const char *path,
                                 bool is_folder);

/* Takes each pattern that matches the path out of the list. */
void ignore_drop_matching(struct string_list *patterns, const char *path, bool is_folder);

/* Adds the patterns in the text of a .gitignore file. */
void ignore_parse(struct string_list *patterns, const char *text);
