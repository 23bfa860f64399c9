/* The layers of steps that were taken before: steps/KEY/DIGEST in the store. A build links each
 * layer that it uses into its own work folder, so it needs no lock, and no sweep harms it. */
#pragma once

#include "host/images/import.h"
#include "lib/base/digest.h"

/* In the work folder: the layers, each named by its digest. */
#define CACHE_LAYERS "layers"

/* Also removes the steps that no build has used for two weeks. */
bool cache_open(const struct import *import, struct error *error);
bool cache_find(const struct import *import, const struct digest *key, struct digest *layer);
/* The file for a new layer, or -1; and putting that in the cache. */
int cache_create_layer(const struct import *import, struct error *error);
bool cache_add(struct import *import, const struct digest *key, int file, struct digest *layer,
               struct error *error);
/* -1 on failure. */
int cache_open_layer(const struct import *import, const char *layer, struct error *error);

bool cache_remove_all(struct error *error);
