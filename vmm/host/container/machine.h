/* Finds a container its sandbox: the one that its pod has, or else a new one. */
#pragma once

#include "host/container/container.h"
#include "host/container/plan.h"
#include "host/container/stand_in.h"
#include "lib/base/error.h"

/* Returns once the container is made there. The stand-in's connection then belongs to its command.
 */
bool machine_take_in(struct plan *plan, const struct container *container,
                     struct stand_in *stand_in, const char *policy, struct error *error);
