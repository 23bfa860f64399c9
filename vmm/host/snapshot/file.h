/* Writes a snapshot as one file. */
#pragma once

#include "lib/base/digest.h"
#include "lib/formats/snapshot.h"

/* Sets `*digest` to that of all that it wrote. Leaves the cause of a failure in errno. */
bool snapshot_write(const struct snapshot *snapshot, int file, struct digest *digest);
/* Whether the file begins as a snapshot does. */
bool snapshot_is_at(const char *path);
