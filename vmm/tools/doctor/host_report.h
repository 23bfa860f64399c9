/* One file about this host, to attach to a bug. */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"

/* Runs the conformance trials and a short benchmark if the host `is_ready`, and writes a new file
 * with their results and `checks`. Returns whether it could; `passed` is whether all of them did.
 */
bool host_report_write(const char *path, json_t *checks, bool is_ready, bool *passed,
                       struct error *error);
