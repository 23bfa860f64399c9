/* A bundle's namespaces. The guest has all of its own. On the host, the network's is where the
 * gateway dials from, and where an engine expects to find the container's process. */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"

/* Refuses what would share the host's, or that of a container outside `pod`, which may be NULL. */
bool namespaces_check(const json_t *config, const char *pod, struct error *error);
/* Opens or makes the network's. `*fd` stays -1 for the host's own. */
bool namespaces_open_network(const json_t *config, int *fd, struct error *error);

/* Under a rootless engine this process is root only of a user namespace. */
bool is_real_root(void);
