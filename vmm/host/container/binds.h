/* What becomes of a bind. A guest shares no file with the host, so each is a copy. */
#pragma once

#include "host/container/plan.h"

/* Adds its input or its content to the plan, unless it is one that stays out. */
bool bind_plan(struct plan *plan, const char *source, const char *destination, bool writable,
               bool *mounted, struct error *error);
