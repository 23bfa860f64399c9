/* The patterns of .dockerignore and --exclude. Unlike git's, each starts from the top, and a line
 * with ! can take a file back out of a folder that is left out. */
#pragma once

#include "lib/base/heap.h"

/* Takes one as it is written. */
void exclusions_add(struct string_list *patterns, const char *line);
/* The last pattern that matches the path, or a folder above it, decides. */
bool exclusions_cover(const struct string_list *patterns, const char *path);
/* Whether a line with ! could match something beneath the folder. */
bool exclusions_may_spare(const struct string_list *patterns, const char *folder);
