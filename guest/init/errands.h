/* The small programs that every guest needs, whatever its image holds. cordon-init is each of them
 * when it is given arguments. */
#pragma once

#include "lib/base/error.h"

#define ERRANDS_PROGRAM "/dev/cordon-init"

/* Before the root is switched: puts the program at that path. */
bool errands_offer(struct error *error);
/* Returns an exit status. */
int errands_main(int count, char **arguments);
