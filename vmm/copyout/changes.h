/* Turns a guest's listing of an input's tree into a patch against what the host put there. */
#pragma once

#include "image/extents.h"
#include "protocol/copyout.h"

struct changes_job {
    int tree;
    int input_disk;
    const struct extent_map *originals;
    int patch;
    uint64_t size_limit;
};

/* As with `git add -A`, anything named .git stays out, and so do new files that the input's own
 * .gitignore files match. */
bool changes_write(const struct changes_job *job, struct copyout_report *report);
