/* The stage's root: an overlay of a folder for each step over the image. It is apart from the
 * sandbox's own root, so nothing that Cordon writes there ends up in an image. The folders are on
 * the writable disk, and last from one run of this program to the next. */
#pragma once

#include "lib/base/error.h"

/* Takes a mount namespace, and makes the folder of the layers the working one. */
bool layers_open(bool has_image, struct error *error);
/* That folder, for whatever else must last as long as the stage. */
int layers_folder(void);
/* Adds each part that is left on stdin as a layer. */
bool layers_restore(struct error *error);
/* Makes the stage the root. What is changed there is its next layer if `is_step`; else it is lost.
 */
bool layers_enter(bool is_step, struct error *error);
/* Prints that layer on `fd`. */
bool layers_print_newest(int fd, struct error *error);
