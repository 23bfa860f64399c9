/* A snapshot as the start of another sandbox. */
#pragma once

#include "lib/formats/snapshot.h"
#include "lib/policy/policy.h"

/* Gives a policy the snapshot's machine. Fails unless the snapshot has every input that it
 * declares, and a network device exactly if it calls for one. */
bool launch_adopt_snapshot(struct policy *policy, const struct snapshot *snapshot,
                           struct error *error);
/* Takes a snapshot of a running sandbox. Returns the supervisor's answer, or NULL. Takes `fields`.
 */
json_t *launch_take_snapshot(const char *name, json_t *fields, struct snapshot *snapshot,
                             struct error *error);
