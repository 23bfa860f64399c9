#pragma once

#include "lib/base/error.h"

/* `cordon-step apply`; see lib/protocol/changes.h. */
bool applying_run(struct error *error);
