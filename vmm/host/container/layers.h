/* The layers of a root that is an overlay. */
#pragma once

#include "lib/base/buffer.h"

struct layers {
    struct string_list shared; /* the image's, from the top down; each is resolved */
    struct string_list own;    /* this container's alone, from the bottom up */
    struct buffer options;     /* those of the mount that say how to read them, each with a comma */
};

#define AUTO_LAYERS __attribute__((cleanup(layers_free)))

/* False if it is no overlay, or one whose layers cannot be told for sure. */
bool layers_find(const char *root, struct layers *layers);
/* Whether it is where an engine keeps a layer of an image, which never changes. */
bool layer_is_engines(const char *path);
void layers_free(struct layers *layers);
