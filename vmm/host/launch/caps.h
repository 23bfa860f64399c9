/* What a sandbox's monitor and gateway may take of the host. docs/limits.md has the sums. */
#pragma once

#include <jansson.h>

#include "lib/jail/cgroup.h"
#include "lib/policy/policy.h"

struct caps caps_for_policy(const struct policy *policy);
/* For the audit log. `why_not` counts if there is no cgroup. */
json_t *caps_json(const struct cgroup *cgroup, const struct error *why_not);
