/* Has cordon-restore read a snapshot's file. */
#pragma once

#include "lib/formats/snapshot.h"
#include "lib/jail/helper.h"

/* Each part is copied into a file with no name, so nothing can change it while a guest uses it.
 * An image that this host has already is not copied. */
bool snapshot_read(struct snapshot *snapshot, const char *path, struct waivers waivers,
                   struct error *error);
/* From a file that cordon-restore or a supervisor has written. */
bool snapshot_read_description(struct snapshot *snapshot, int file);
