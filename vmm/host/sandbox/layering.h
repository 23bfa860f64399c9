/* What a sandbox's memory and disk were when it was last saved or restored. The next save holds
 * only what was written since, in a new layer of each. */
#pragma once

#include "host/sandbox/vm.h"
#include "lib/base/error.h"
#include "lib/formats/mosaic.h"

struct layering {
    struct mosaic memory, disk; /* each has a size of 0 while there is none */
    int written_blocks;         /* a byte for each block of the disk, which the monitor sets */
};

#define NO_LAYERING ((struct layering){.written_blocks = -1})

/* For a machine that is about to start, from these parts unless they are -1. */
bool layering_begin(struct layering *layering, int machine, int scratch, uint64_t disk_size,
                    struct error *error);
void layering_close(struct layering *layering);

/* Each returns a bundle, or -1. The first leaves the machine frozen, as vm_save does. */
int layering_save_memory(struct layering *layering, struct vm *vm, struct error *error);
/* Unless the machine `is_frozen`, the next save does not build on this one. */
int layering_save_disk(struct layering *layering, int scratch, bool is_frozen, struct error *error);

/* Once its monitor has gone: makes the disk what `target` has, by writing only where they differ.
 */
bool layering_revert_disk(const struct layering *layering, int scratch, int target,
                          struct error *error);
