/* Finds the stretches of a new blob that stored blobs have too, so that images which are made of
 * the same layers keep those bytes once. A blob's *anchors* are places that its content picks, so
 * they are found again wherever that content moves. They are only hints: two stretches are the same
 * only if their bytes have been compared, so no image can change what another one reads. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/heap.h"

struct likeness {
    struct string_list
        files;             /* in the folder of blobs. The first is left empty, for the new one. */
    struct buffer pieces;  /* each a struct piece; together they cover it */
    struct buffer anchors; /* of what it has by itself */
};

#define LIKENESS(name) __attribute__((cleanup(likeness_free))) struct likeness name = {0}

/* Without `may_share`, it only finds the anchors. Leaves the cause of a failure in errno. */
bool likeness_find(struct likeness *likeness, int blobs, int blob, bool may_share);
void likeness_free(struct likeness *likeness);
