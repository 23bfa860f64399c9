/* Adding entries to a tree, as its next layer. */
#pragma once

#include "jailed/import/tree.h"

/* A tar archive, compressed or not. If it has no `unpacked` digest to be checked against, it must
 * end with tar's end mark. A `stored` digest is that of its bytes as they are. */
struct layer {
    struct content *content;
    const struct digest *stored, *unpacked; /* either may be NULL */
};

/* `label` names it in the progress. */
bool layer_add(struct tree *tree, const struct layer *layer, const char *label,
               struct error *error);

/* The supervisor's listing of a folder. */
bool layer_add_listing(struct tree *tree, struct content *listing, struct error *error);

/* Fails unless `expected` is NULL or the same. */
bool digest_check(const struct digest *actual, const struct digest *expected, struct error *error);
/* The image at IMPORT_FD_BASE. */
bool layer_add_stored(struct tree *tree, struct error *error);
