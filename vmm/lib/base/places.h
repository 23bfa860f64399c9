/* Where Cordon finds its own files and keeps the user's. Each returns a new absolute path. */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"

/* Exists only in the emulated host, where it is on that host's own disk. */
#define EMULATED_HOST_FOLDER "/run/cordon-emulated"

bool in_emulated_host(void);

/* A program or built-in file that ships beside the running program. */
char *place_of_builtin(const char *name);
/* Audit logs: $CORDON_HOME, else $XDG_STATE_HOME/cordon. NULL if there is no home to use. */
char *place_of_state(struct error *error);
/* Throwaway disks and whatever can be made again: $CORDON_HOME/cache, else $XDG_CACHE_HOME/cordon.
 */
char *place_of_cache(struct error *error);

/* In the state folder; but in the emulated host, whose guests map them, on that host's own disk. */
char *place_of_checkpoints(struct error *error);
