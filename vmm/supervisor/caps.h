/* What a sandbox's monitor and gateway may take of the host. docs/limits.md has the sums. */
#pragma once

#include "jail/cgroup.h"
#include "jail/spawn.h"
#include "policy/policy.h"
#include "supervisor/outcome.h"

struct caps caps_for_policy(const struct policy *policy);
/* For the audit log. `why_not` counts if there is no cgroup. */
json_t *caps_json(const struct cgroup *cgroup, const struct error *why_not);
/* Of a helper that has ended with no report. `status` is from helper_end. */
struct outcome outcome_of_death(const struct helper *helper, const char *program, int status);
