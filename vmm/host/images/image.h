/* Opening an image by its name. */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"
#include "lib/formats/image.h"

/* A built-in image, or one from the store. Its content is neither read nor copied. */
bool image_open(struct image *image, const char *name, struct error *error);
/* Its record (store.h) and its file. On failure NULL, and errno is ENOENT only if a pull may help.
 */
json_t *image_open_record(const char *name, int *fd, struct error *error);
