/* RUN. */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"

/* Enters the stage's root, and runs the command there as PID 1. If that fails, `*status` is its. */
bool running_take(const json_t *order, int *status, struct error *error);
