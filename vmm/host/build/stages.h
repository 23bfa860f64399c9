/* Working through a plan. A step's key is a hash of all that it depends on: the state before it,
 * its order, and what it copies. A sandbox is started only for a step that the cache lacks. */
#pragma once

#include "host/build/state.h"
#include "lib/base/digest.h"

struct stage_result {
    struct digest state;       /* stands for its image, its layers, and the network that it had */
    struct string_list layers; /* their digests, from the bottom up */
};

/* Leaves the last stage's. */
bool stages_run(struct build *build, struct stage_result *result);
/* Opens an image that the plan names, and fails if that is no longer the one that was planned. */
bool stages_open_image(struct build *build, const char *name, int *blob);
