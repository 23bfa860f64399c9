/* An input's `exclude` and `allow` lines. */
#pragma once

#include "base/heap.h"

/* Whether the patterns match a path within the input, or a folder above it. */
bool patterns_cover(const struct string_list *patterns, const char *path, bool is_folder);
/* A new string: the value, as a policy must spell it, that matches this path within the input. */
char *pattern_for_path(const char *path);
