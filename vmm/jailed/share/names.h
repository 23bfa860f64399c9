/* What making, removing and moving a name have in common. */
#pragma once

#include <sys/types.h>

#include "jailed/share/place.h"

/* Whether the share has room for one more entry, and something of this mode may be made there. */
int may_add(const struct place *place, mode_t mode);
/* The file at the place has just lost that name. */
void note_removal(struct place *place);
