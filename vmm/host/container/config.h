/* A bundle's config.json. It is checked once, against one table of fields, so the rest read it
 * without checks. As the specification asks, a field that is not known is ignored. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "lib/base/error.h"

/* Any JSON file of an engine's. Its numbers are reals, since a limit may be 2^64 - 1. NULL on
 * failure. */
json_t *config_load(const char *path, struct error *error);
/* Fails on the first field that is malformed, or that asks for what a sandbox cannot do. */
bool config_check(const json_t *config, struct error *error);
/* The same for a document that has only `process`. */
bool config_check_process(const json_t *config, struct error *error);
/* The names of the fields that are set, and that a VM of its own makes needless. */
json_t *config_unapplied(const json_t *config);

/* Each takes a path such as "linux.resources.cpu". What is missing or null is NULL, "" or 0. */
json_t *config_at(const json_t *object, const char *path);
const char *config_text(const json_t *object, const char *path);
int64_t config_number(const json_t *object, const char *path);

static inline const char *config_annotation(const json_t *config, const char *name)
{
    return json_string_value(json_object_get(json_object_get(config, "annotations"), name));
}

/* Declares `item`, and runs a statement for each of the array at `path`. */
#define CONFIG_EACH(item, object, path) \
    for (const json_t *item##_array = config_at(object, path), *(item) = item##_array; item; \
         (item) = NULL) \
        for (size_t item##_at = 0; ((item) = json_array_get(item##_array, item##_at)); item##_at++)
