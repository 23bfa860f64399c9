/* How `cordon image` shows images. */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"

/* A record with every documented field, and no other. */
json_t *image_describe(const json_t *record);

/* Prints all that can be read, and fails if that is not everything. With a canonical name,
 * prints only that image, if there is one. */
bool image_print_list(const char *only, bool json, struct error *error);
