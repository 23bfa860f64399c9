/* What start, restore and fork share. */
#pragma once

#include "cli/options.h"
#include "service/service.h"

/* Prints a sandbox's name, or with `json` its entry. Returns the exit status. */
int launch_print(const char *name, bool json);
/* Starts one sandbox, under a made-up name if it has none, and reports it. */
int launch_one(const struct policy *policy, struct options *options);
/* Runs this very command in the emulated host. Returns the exit status. */
int launch_in_emulated_host(const struct invocation *invocation, const struct options *options);
/* Gives a policy the snapshot's machine. Fails unless the snapshot has every input that it
 * declares, and a network device exactly if it calls for one. */
bool launch_adopt_snapshot(struct policy *policy, const struct snapshot *snapshot,
                           struct error *error);
/* Takes a snapshot of a running sandbox. Returns the supervisor's answer, or NULL. Takes `fields`.
 */
json_t *launch_take_snapshot(const char *name, json_t *fields, struct snapshot *snapshot,
                             struct error *error);
