/* The sandbox's root: an overlay of the throwaway disk over the inputs over the image.
 *
 * Each input is a lower layer of its own that holds one hidden entry, and is then renamed to its
 * path. The overlay records such a rename as a redirect, so no input's data is read or copied, the
 * image's own folders and links above that path stay as they are, and the task finds one ordinary
 * file system. */
#pragma once

#include <sys/stat.h>

#include "lib/protocol/request.h"

/* Mounts it, and makes it the root, unless the guest was restored with one. */
bool root_assemble(const struct setup_request *request, struct error *error);
/* Opens the layer of an input, as it was before the task touched it. -1 with errno on failure. */
int root_open_input_layer(uint32_t index);
/* The image, likewise. The descriptor is not the caller's to close. */
int root_image_layer(void);
/* Whether it is an input of one file, such as a canary, unchanged and in its place. */
bool root_is_placed_file(const struct stat *status);

/* From now on, what is written reaches the writable disk within about two seconds. */
void root_keep_disk_current(void);
/* In place of root_assemble: makes the root what another guest left, read-only. */
bool root_salvage(const struct setup_request *request, struct error *error);
bool root_is_salvaged(void);

/* Moves each input from its hidden name to its path, in the process's root. */
bool root_place_inputs(const struct setup_request *request, struct error *error);
