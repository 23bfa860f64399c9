/* Takes a snapshot of a running sandbox, which then goes on. */
#pragma once

#include "supervisor/sandbox.h"

/* Sets the snapshot's `parts`, which the caller closes, and its encoded description. */
bool sandbox_capture(struct sandbox *sandbox, int parts[PART_COUNT], struct buffer *description,
                     struct error *error);
/* Saves a machine that is held, as it is, in a file in the state folder, whose path goes in
 * `*kept`. Returns the fields of its record, or NULL. The machine cannot go on. */
json_t *sandbox_keep_frozen(struct sandbox *sandbox, char **kept, struct error *error);
