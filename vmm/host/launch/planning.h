/* From a policy to a sandbox's plan: all that reads the user's files, and starts no guest. */
#pragma once

#include "host/launch/options.h"
#include "host/sandbox/plan.h"
#include "host/sandbox/run.h"
#include "host/service/duty.h"

/* Signals wait for the sandbox from here on. */
struct sandbox_plan sandbox_plan_new(struct policy *policy, const struct start_options *options);
/* Opens all that the machine is made of, logs it, and starts the gateway; or else fails the plan.
 */
void sandbox_plan_fill(struct sandbox_plan *plan, const struct start_options *options);
void sandbox_plan_fail(struct sandbox_plan *plan, const struct error *error);

/* Does the duty, in cordon-supervisor unless its plan has failed; and exits. */
_Noreturn void duty_hand_over(struct duty *duty);
/* All of that for one command. */
_Noreturn void launch_run(struct policy *policy, const struct start_options *options,
                          const struct command_options *command, int result_file);
/* For a program that is a supervisor itself: plans it, and then run_start. */
bool launch_here(struct run *run, struct policy *policy, const struct start_options *options);
