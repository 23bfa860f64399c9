/* Puts a folder or a file into the root of cordon-share, and takes it out again. The helper has no
 * right to mount anything, so a child of ours steps into its namespaces to do that. */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"
#include "lib/jail/helper.h"

/* `from` is resolved, and is refused if a symlink has come into it since. */
bool mounting_attach(const struct helper *server, const char *key, const char *from,
                     bool is_writable, struct error *error);
void mounting_detach(const struct helper *server, const char *key);
