/* An input's `exclude` and `allow` lines. */
#pragma once

#include "lib/base/heap.h"

/* Whether the patterns match a path within the input, or a folder above it. */
bool patterns_cover(const struct string_list *patterns, const char *path, bool is_folder);
/* The same for a file, but the last pattern that matches at any level decides, so that a `!` line
 * can take a file back out of a folder. */
bool patterns_allow(const struct string_list *patterns, const char *path);
/* A new string: the value, as a policy must spell it, that matches this path within the input. */
char *pattern_for_path(const char *path);
