/* Keeps the disks of large inputs, so that a start whose files have not changed packs nothing. */
#pragma once

#include "host/inputs/source.h"
#include "lib/formats/packed_input.h"

/* What a disk is made from. */
struct packing {
    const struct input_source *sources;
    size_t count;
    const struct buffer *variant; /* all else that tells disks of them apart */
    size_t parts;                 /* on the disk: one for each source, and then any others */
};

/* Gives the kept disk, and fills in `packed`, one for each part. Else it gives -1, and `*entry`
 * is then a new string if the inputs are worth keeping. */
int packed_cache_find(const struct packing *packing, struct packed_input *packed, char **entry);
/* For inputs that were packed after that. Failing to keep them costs only time. */
void packed_cache_keep(const char *entry, int disk, const struct packed_input *packed,
                       size_t count);
bool packed_cache_remove_all(struct error *error);
