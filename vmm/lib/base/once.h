#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Makes a file that only its owner can read, and the folders above it. Of two that are made at
 * once, the first to be whole is kept. Leaves the cause in errno. */
bool make_file_once(const char *path, const void *bytes, size_t size);
