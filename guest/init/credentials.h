/* Gives this process what a container's configuration says that it may do. */
#pragma once

#include "lib/protocol/container.h"

/* Resource limits and the out-of-memory score, while it may still raise them. */
bool credentials_apply_limits(const struct credentials *credentials, struct error *error);
/* Its user, groups and capabilities. */
bool credentials_assume(const struct credentials *credentials, struct error *error);

/* Parts of those two. What is given up is lost to the next program that the process executes. */
bool credentials_set_limits(const struct resource_limit *limits, struct error *error);
bool credentials_give_up(uint64_t capabilities, bool new_privileges, struct error *error);
