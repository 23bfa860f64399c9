/* The ports that a container's policy exposes. Each listens in the container's network namespace on
 * the host, which is where an engine's published ports, forwards and probes lead. */
#pragma once

#include "lib/base/error.h"
#include "lib/policy/policy.h"

/* Starts a process for each, which asks the supervisor whose socket is in `folder`. `network` is -1
 * for the host's. */
bool ports_open(const struct policy *policy, int network, int folder, struct error *error);
void ports_close(void);
