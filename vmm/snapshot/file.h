/* A snapshot as one file, in the format of docs/snapshots.md. */
#pragma once

#include "snapshot/snapshot.h"

/* The second has a fifth part. It is written only for a user's Linux kernel. */
enum { SNAPSHOT_FIRST_FORMAT = 1, SNAPSHOT_FORMAT = 2 };

/* Sets `*digest` to that of all that it wrote. Leaves the cause of a failure in errno. */
bool snapshot_write(const struct snapshot *snapshot, int file, struct digest *digest);
/* Whether the file begins as a snapshot does. */
bool snapshot_is_at(const char *path);
/* Each part is copied into a file with no name, so nothing can change it while a guest uses it.
 * An image that this host has already is not copied. */
bool snapshot_read(struct snapshot *snapshot, const char *path, struct error *error);
