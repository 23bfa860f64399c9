/* Another sandbox's root, as it is and as it was, from its disks. lib/protocol/changes.h has their
 * order. A canary's content is in neither, so that moving one does not bring it out unseen. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/heap.h"

struct views {
    int now, before;
    int uppers[2]; /* what each has over the inputs and the image */
    int disk;
    struct string_list inputs, canaries; /* their paths */
};

/* `inputs` ends with NULL. */
bool views_open(struct views *views, bool has_earlier_disk, char *const *inputs,
                struct error *error);
