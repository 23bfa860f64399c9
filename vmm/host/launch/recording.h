/* The file of --record or --replay. */
#pragma once

#include <jansson.h>

#include "host/launch/options.h"
#include "host/sandbox/plan.h"
#include "lib/base/error.h"

/* Opens it for the gateway, and returns what the log says of it; or NULL. With neither flag, that
 * is null. */
json_t *recording_open(struct sandbox_plan *plan, const struct start_options *options,
                       struct error *error);
