/* The JSON object that says how a sandbox or a command ended. docs/commands.md lists its fields. */
#pragma once

#include "supervisor/sandbox.h"

enum { RESULT_FORMAT = 1 };

/* Takes `ending`, and adds what every result says of its sandbox, which may be all zeros. */
json_t *result_new(json_t *ending, const struct sandbox *sandbox);
/* Takes ownership of `warning`, which may be NULL. */
void warnings_add(json_t *warnings, char *warning);
/* Tells the user, on stderr, what the task's own output does not. Returns the exit status. */
int result_explain(const json_t *result);
