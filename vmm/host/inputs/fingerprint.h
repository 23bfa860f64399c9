/* Tells whether an input's files may have changed, without reading them. It goes by each entry's
 * inode and the time at which the kernel last saw that change, which no program can set. */
#pragma once

#include "host/inputs/source.h"
#include "lib/base/digest.h"

struct fingerprint {
    struct hasher hasher;
    uint64_t entries, bytes;
    /* Then it also fails if a later change could go unseen: that is, if a file has just changed, or
     * is open for writing. */
    bool must_be_settled;
};

/* False if it cannot tell, as on a file system whose times are not exact. */
bool fingerprint_add(struct fingerprint *fingerprint, const struct input_source *source);
