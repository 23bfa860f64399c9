/* An image's settings in the form that container images have them. */
#pragma once

#include <jansson.h>

/* The `config` object for a record of the store. */
json_t *image_config_of(const json_t *record);
