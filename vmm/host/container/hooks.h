/* The engine's hooks, which run on the host with the runtime's rights, as under runc. */
#pragma once

#include "host/container/container.h"

/* Runs those of one kind, such as "prestart", until one fails. Each reads the state on stdin. */
bool hooks_run(const struct container *container, const char *kind, enum status status,
               struct error *error);
