/* Choosing among the images that a source lists. */
#pragma once

#include <jansson.h>

#include "lib/base/architecture.h"
#include "lib/base/error.h"

/* What images call the one platform that guests have. */
#define GUEST_OS "linux"
#define GUEST_ARCHITECTURE ARCHITECTURE_IN_IMAGES

/* Takes what has an `os` and an `architecture`: a config, or a descriptor's platform. */
bool platform_check(const json_t *platform, struct error *error);

/* `items` are an index's descriptors, or the items of `docker save`'s manifest.json. `ref` is "" if
 * the user named none. NULL unless exactly one image fits. */
const json_t *choose_image(const json_t *items, const char *ref, struct error *error);
