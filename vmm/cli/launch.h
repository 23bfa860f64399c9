/* What start, restore and fork share. */
#pragma once

#include "cli/options.h"
#include "service/service.h"

/* A supervisor outlives its caller, and must hold none of the caller's pipes or locks. Call this
 * once all that the user's flags name has been read. */
void launch_shed_descriptors(const struct snapshot *kept);
/* Prints the sandbox's name, or with `json` its entry, once it is ready. Returns the exit status.
 */
int launch_report(struct launch *launch, const char *name, bool json);
/* Starts one sandbox, under a made-up name if it has none, and reports it. */
int launch_one(const struct policy *policy, struct options *options);
/* Gives a policy the snapshot's machine. Fails if it declares an input that the snapshot lacks. */
bool launch_adopt_snapshot(struct policy *policy, const struct snapshot *snapshot,
                           struct error *error);
/* Takes a snapshot of a running sandbox. Returns the supervisor's answer, or NULL. Takes `fields`.
 */
json_t *launch_take_snapshot(const char *name, json_t *fields, struct snapshot *snapshot,
                             struct error *error);
