/* Trims a repository's history by a jailed helper, and keeps the result. */
#pragma once

#include "host/inputs/source.h"

/* From git's folder: one with all that takes the place of its history. -1 on failure. */
int trimming_obtain(const struct input_source *source, int repository, struct error *error);
