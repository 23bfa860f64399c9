/* What becomes of a bind. Most are shares; the small files that an engine makes are copies. */
#pragma once

#include "host/container/plan.h"

/* Adds its share or its content to the plan, unless it is one that stays out. */
bool bind_plan(struct plan *plan, const char *source, const char *destination, bool writable,
               bool *mounted, struct error *error);

/* From its source, whether it is writable, and whatever else sets it apart. */
void bind_choose_key(struct bind *bind, const char *distinction);
