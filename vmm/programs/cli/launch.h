/* What start, restore and fork share. */
#pragma once

#include "lib/policy/policy.h"
#include "programs/flags/flags.h"

/* Prints a sandbox's name, or with --json its entry. Returns the exit status. */
int launch_print(const char *name);
/* Starts one sandbox, under a made-up name if it has none, and reports it. */
bool launch_one(struct invocation *invocation, struct policy *policy, struct error *error);
