/* The audit records that say what a sandbox was given. docs/audit.md lists their fields. */
#pragma once

#include "supervisor/sandbox.h"

/* Takes `caps`. */
bool record_start(struct sandbox *sandbox, json_t *ceilings, json_t *caps, struct error *error);
bool record_input(struct audit_log *audit, const struct packed_input *packed, struct error *error);
json_t *labels_json(const struct string_list *labels);
