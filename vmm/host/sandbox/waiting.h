/* Taking turns of a sandbox's loop until its agent or its gateway has answered. */
#pragma once

#include "host/sandbox/sandbox.h"

/* Until `*done`, for a minute at most. A signal to stop is left for the caller's loop. */
bool sandbox_await(struct sandbox *sandbox, const bool *done, const char *lateness,
                   struct error *error);
/* Has the gateway carry out an order about a rule. If it may not have, the sandbox must end. */
bool sandbox_order(struct sandbox *sandbox, struct gateway_order order, struct error *error);
/* While it boots: waits for the job to finish or, without one, for the agent's greeting and the
 * gateway's. */
bool boot_await(struct sandbox *sandbox, const struct remote_job *job, struct outcome *failure);
