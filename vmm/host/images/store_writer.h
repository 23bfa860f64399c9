/* Changing the image store. An import prepares its files in a work folder of its own, which it
 * keeps locked, and moves them into place by renames under the store's lock. So a crash leaves
 * only an unlocked work folder or a blob with no name, and the next change removes those. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "lib/base/digest.h"
#include "lib/base/error.h"

struct store_work {
    char *store;
    char *path;
    int folder; /* holds the lock */
};

#define STORE_WORK(name) \
    __attribute__((cleanup(store_work_end))) struct store_work name = {.folder = -1}

bool store_work_begin(struct store_work *work, struct error *error);
/* Removes the folder, with all that is left in it. */
void store_work_end(struct store_work *work);

/* Makes the file that store_commit takes for the blob. -1 on failure. */
int store_create_blob(const struct store_work *work, struct error *error);
/* Likewise, for the one of the record's `layers` that has this origin. */
int store_create_layer(const struct store_work *work, const struct digest *origin,
                       struct error *error);

/* Puts the blob into the store, under the record's `sha256` and `name`, and sets its `format`. */
bool store_commit(const struct store_work *work, json_t *record, struct error *error);
/* Looks for a stored image with the `origin` of `record`. If there is one, it completes `record`
 * from it, stores that, and sets `*found`. */
bool store_reuse(const struct store_work *work, json_t *record, bool *found, struct error *error);

/* A sandbox that has the blob open goes on reading it. */
bool store_remove(const char *name, struct error *error);

/* Removes what crashed imports left, and blobs with no name; adds their size to `*freed`. Call it
 * outside the emulated host, whose locks are its own. */
bool image_prune(uint64_t *freed, struct error *error);
