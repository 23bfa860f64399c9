/* Making mosaics, and plain files of them. Each function leaves the cause of a failure in errno. */
#pragma once

#include "lib/formats/mosaic.h"

/* Returns a new bundle, or -1. */
int mosaic_bundle(const struct mosaic *mosaic);

/* Another descriptor for a bundle, or for a plain file one that cannot write. */
int part_copy(int fd);

/* Lays pieces over it, which are in order and apart. They are of `file`, at their own offsets. So
 * that it never has many files, it may copy the pieces of its least used ones into that. */
bool mosaic_lay(struct mosaic *mosaic, int file, const struct piece *pieces, size_t count);

/* Writes a stretch of it into a file, at the same offset. If the file is new, zeros are left out.
 */
bool mosaic_copy(const struct mosaic *mosaic, uint64_t offset, uint64_t size, int to, bool is_new);

/* Copies a bundle or a plain file into an empty file. */
bool part_flatten(int from, int to);
