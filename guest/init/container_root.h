/* Gives a container's first process its own root, which is one of the host's shares. */
#pragma once

#include <stdbool.h>

/* In the agent: the CA that each such root is to trust. */
void container_root_trust(const char *certificates);

/* If it is not writable, the container's changes go to the writable disk. Leaves the cause in
 * errno. */
bool container_root_enter(const char *key, bool is_writable, int outer_root);
