/* Keeps the disks of large inputs, so that a start whose files have not changed packs nothing. */
#pragma once

#include "host/inputs/source.h"
#include "lib/formats/packed_input.h"

/* Gives the kept disk, and fills in `packed`, one for each source. Else it gives -1, and `*entry`
 * is then a new string if the inputs are worth keeping. `variant` tells disks of them apart. */
int packed_cache_find(const struct input_source *sources, size_t count, bool variant,
                      struct packed_input *packed, char **entry);
/* For inputs that were packed after that. Failing to keep them costs only time. */
void packed_cache_keep(const char *entry, int disk, const struct packed_input *packed,
                       size_t count);
bool packed_cache_remove_all(struct error *error);
