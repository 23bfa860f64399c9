/* A tripwire's `notify`: the policy author's program, which runs unconfined and by itself. */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"

/* Fails if it could not be run. */
bool notify_check(const char *program, struct error *error);
/* Returns as soon as the program has started. It gets the event as a line on stdin, holds nothing
 * else of ours, and may outlive the sandbox. */
bool notify_start(const char *program, const json_t *event, struct error *error);
