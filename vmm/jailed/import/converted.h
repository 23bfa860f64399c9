/* A large layer, converted once for all the images that have it. Its files' data comes first, in
 * the order and the blocks that an image gives them, so the store keeps those bytes once. Then
 * come the digest of its tar archive, its entries in their own order, each with the place of its
 * data, and the offset of that digest. Only the build that wrote it reads it. */
#pragma once

#include "jailed/import/tree.h"
#include "lib/protocol/import.h"

/* From the source to the image. */
bool converted_write(const struct import_job *job, struct error *error);

/* Adds it as the tree's next layer. The tree keeps `layer` to read from. */
bool converted_add(struct tree *tree, const struct mosaic *layer, const struct digest *unpacked,
                   struct error *error);
