/* Takes a snapshot of a running sandbox, which then goes on. */
#pragma once

#include "host/sandbox/sandbox.h"
#include "lib/base/buffer.h"
#include "lib/formats/snapshot.h"

/* Sets the snapshot's `parts`, which the caller closes, and its encoded description. */
bool sandbox_capture(struct sandbox *sandbox, enum saving how, int parts[PART_COUNT],
                     struct buffer *description, struct error *error);
/* Keeps the machine as it is, in the state folder. */
sandbox_freezer sandbox_keep_frozen;

/* Asks the gateway what each rule has sent. */
bool sandbox_learn_spending(struct sandbox *sandbox, struct error *error);
