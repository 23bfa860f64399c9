/* Where a copy goes, on the host or in a guest, as `docker cp` has it. It is staged as the one
 * entry TREE_ITEM. */
#pragma once

#include "lib/base/error.h"
#include "lib/protocol/landing.h"
#include "lib/protocol/staging.h"

/* A destination that is a folder gets the copy under `name` or, if that is empty, gets the copy's
 * content. Opens the staging beside it, and says how to land from there. */
bool arrival_open(const char *destination, const char *name, bool is_guarded,
                  struct staging *staging, struct landing *landing, struct error *error);
/* Once it is staged: only a folder can go to a destination that is written as one. */
bool arrival_check(const char *destination, const struct staging *staging, struct error *error);

/* The `name` for a source: its last part, or "" for a path that ends in a dot. */
char *arrival_name_of(const char *source);
