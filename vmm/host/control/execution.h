/* A client's side of the request exec. */
#pragma once

#include "host/sandbox/command.h"

/* Runs a command on this process's streams, with its signals and its terminal. Returns the
 * supervisor's answer, or NULL. */
json_t *control_execute(const char *name, const struct command_options *command,
                        struct error *error);
