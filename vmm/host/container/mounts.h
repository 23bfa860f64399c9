#pragma once

#include "host/container/plan.h"

/* Adds the steps for the bundle's mounts, its working folder, and what is hidden or read-only. */
bool mounts_plan(struct plan *plan, struct error *error);
/* The options that a mount may have, beside those of its file system. */
json_t *mounts_known_options(void);
