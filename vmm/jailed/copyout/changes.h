/* Turns a guest's listing of an input's tree into a patch against what the host put there. */
#pragma once

#include "lib/formats/extents.h"
#include "lib/formats/mosaic.h"
#include "lib/protocol/copyout.h"

struct changes_job {
    int tree;
    const struct mosaic *input_disk;
    const struct extent_map *originals; /* NULL if they come first, as a tree of their own */
    int patch;
    uint64_t size_limit;
    int spool; /* an empty file, for the changed files */
    uint64_t spool_limit;
    const struct string_list *withheld; /* sorted: the marks of what the input has and kept back */
};

/* The patch has what `git add -A` in the guest would. Whatever else has changed, but for anything
 * named .git, is named in the report. */
bool changes_write(const struct changes_job *job, struct copyout_report *report);
