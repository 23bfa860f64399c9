/* Making a plan starts nothing and writes nothing. */
#pragma once

#include "host/container/plan.h"

#define AUTO_PLAN __attribute__((cleanup(plan_free)))
/* `policy` is the name that the engine's arguments give, or NULL. `runtime_root` is --root. */
bool plan_make(struct plan *plan, const char *id, const char *bundle, const char *policy,
               const char *runtime_root, struct error *error);
void plan_free(struct plan *plan);
