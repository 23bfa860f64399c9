/* Where a copy arrives, on the host or in a guest. It is written in a hidden folder beside its
 * destination, as that folder's one entry TREE_ITEM, and moved into place only when it is whole. */
#pragma once

#include "base/heap.h"

struct landing {
    char *destination;
    bool wants_folder; /* the destination was written with a slash at its end */
    char *staging;
    int folder; /* the hidden one */
};

#define AUTO_LANDING __attribute__((cleanup(landing_close)))
#define NO_LANDING ((struct landing){.folder = -1})

bool landing_open(struct landing *landing, const char *destination, struct error *error);
/* As `docker cp` does: a destination that is a folder gets the copy under `name` or, if that is
 * empty, gets the copy's content. Folders are merged, and files replaced. A link to a folder counts
 * as that folder only if `follow_links`. */
bool landing_commit(const struct landing *landing, const char *name, bool follow_links,
                    struct error *error);
/* Removes whatever was not moved. */
void landing_close(struct landing *landing);

/* The `name` for a source: its last part, or "" for a path that ends in a dot. */
char *landing_name_of(const char *source);
