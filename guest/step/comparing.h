#pragma once

#include "lib/base/error.h"

/* `cordon-step compare`; lib/protocol/changes.h has its usage. `arguments` follow that word. */
bool comparing_run(char *const *arguments, struct error *error);
