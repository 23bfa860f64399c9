/* Tools reach a container's files through its process's mount namespace, as `podman cp` does. So
 * the process that stands for a container has the container's root for its own, with its binds. */
#pragma once

#include "host/container/plan.h"
#include "lib/base/error.h"

/* Does nothing for a user who may not mount. */
bool view_enter(const struct plan *plan, struct error *error);
