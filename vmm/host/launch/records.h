/* The audit records that say what a sandbox was given. docs/audit.md lists their fields. */
#pragma once

#include "host/launch/options.h"
#include "host/sandbox/plan.h"

/* Takes `caps`. */
bool record_start(struct sandbox_plan *plan, const struct start_options *options,
                  const struct proxy *operators, json_t *more, struct error *error);
bool record_input(struct audit_log *audit, const struct packed_input *packed, struct error *error);
