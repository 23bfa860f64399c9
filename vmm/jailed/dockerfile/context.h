/* Packing what a step takes from the build's context, less what its .dockerignore leaves out. Only
 * those files enter a guest, and each is searched for keys on the way. */
#pragma once

#include <jansson.h>

#include "lib/base/buffer.h"

/* Uses the descriptors of lib/protocol/build.h. */
bool context_pack(struct buffer *ignored, const json_t *request, struct buffer *files,
                  struct error *error);
