/* The JSON object that says how a sandbox or a command ended. docs/commands.md lists its fields. */
#pragma once

#include "host/sandbox/sandbox.h"
#include "lib/base/error.h"

enum { RESULT_FORMAT = 1 };

/* Takes `ending`, and adds what every result says of its sandbox, which may be NULL. */
json_t *result_new(json_t *ending, const struct sandbox *sandbox);
/* Takes ownership of `warning`, which may be NULL. */
void warnings_add(json_t *warnings, char *warning);
/* Tells the user, on stderr, what the task's own output does not. Returns the exit status. */
int result_explain(const json_t *result);
bool result_file_write(const json_t *result, int fd, struct error *error);
/* Writes the result to that file, unless it is -1, explains it on stderr, and returns the status to
 * exit with. */
int result_report(const json_t *result, int fd);
