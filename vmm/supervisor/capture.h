/* Takes a snapshot of a running sandbox, which then goes on. */
#pragma once

#include "supervisor/sandbox.h"

/* Sets the snapshot's `parts`, which the caller closes, and its encoded description. */
bool sandbox_capture(struct sandbox *sandbox, int parts[PART_COUNT], struct buffer *description,
                     struct error *error);
