/* COPY, ADD, WORKDIR and VOLUME, in the stage's root. */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"

bool copying_take(const json_t *order, struct error *error);
bool copying_make_folders(const json_t *order, struct error *error);
/* Puts the source that is next on stdin, a file or a folder, at `path`. */
bool copying_put(const char *path, struct error *error);
