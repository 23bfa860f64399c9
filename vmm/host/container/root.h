/* A container's root, as an image in the store.
 *
 * Of an overlay, only the layers that containers share are packed, once; what is the container's
 * own goes to the guest as edits. An image is named by what it was packed from. An engine's layer
 * never changes, so its folder's identity and times stand for it. Any other folder is walked at
 * each start, and known by those of every file. */
#pragma once

#include "host/container/plan.h"

/* Packs it unless it is there, and sets the plan's image and edits. */
bool root_prepare(struct plan *plan, struct error *error);
/* Once the image is open, or is not going to be: drops it if it holds the container's own files. */
void root_release(const struct plan *plan);
