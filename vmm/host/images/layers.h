/* The large layers of one import. One that a stored image has too is not converted again. Each of
 * the others gets a cordon-import of its own, and as many of those run as there are CPUs. */
#pragma once

#include "host/images/importer.h"

struct layers {
    struct import *import;
    json_t *images; /* the store's records, once they are needed */
    struct conversion *items;
    size_t count, taken;
};

#define LAYERS(name, owner) \
    __attribute__((cleanup(layers_close))) struct layers name = {.import = (owner)}
void layers_close(struct layers *layers);

/* Its bytes are in `file`, which stays the caller's. */
bool layers_begin(struct layers *layers, const struct large_layer *layer, int file,
                  struct error *error);

/* Waits for the next one, adds it to the import's record, and gives its bundle; or -1. */
int layers_take(struct layers *layers, struct error *error);
