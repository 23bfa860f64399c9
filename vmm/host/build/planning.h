/* Running cordon-dockerfile. */
#pragma once

#include "host/build/state.h"

/* Fills in the plan and the images. A base that is not in the store is pulled. */
bool planning_run(struct build *build);
/* Writes a selection from the context to the source's two files. */
bool planning_pack(struct build *build, const char *selection, const struct packed_source *source);
