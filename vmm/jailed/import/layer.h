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

/* Takes one entry, and gives the place for its content, or NULL if it has none to keep. */
typedef bool entry_taker(void *context, const struct layer_entry *entry, struct content **place,
                         struct error *error);

/* That of layer_add. Its context is the tree. */
entry_taker layer_take_entry;

bool entry_has_content(const struct layer_entry *entry);

/* Reads a layer whose digest is `*digest`, and leaves there that of its tar archive. */
bool layer_read(struct content *content, struct digest *digest, entry_taker *take, void *context,
                struct error *error);
/* The image at IMPORT_FD_BASE. */
bool layer_add_stored(struct tree *tree, struct error *error);
