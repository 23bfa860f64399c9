/* What a container's own layers change in its image, as steps for the guest. Engines put a few
 * small files there, so this spares every container an image of its own. */
#pragma once

#include "lib/base/buffer.h"

/* The layers say which names differ, and the mounted root what is there. `kept` is a path to leave
 * alone, or NULL. False if the changes are too large, or are more than steps can express. */
bool edits_plan(const char *root, const struct string_list *layers, const char *kept,
                struct buffer *steps);
