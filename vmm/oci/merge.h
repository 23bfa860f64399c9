/* Applies a tree of changes (TREE_CHANGED in protocol/request.h) that lies staged on the host. It
 * follows no symlink, there or in the target. */
#pragma once

#include <sys/types.h>

#include "base/heap.h"

struct merge {
    uid_t uid; /* who owns what is new; what is replaced keeps its owner */
    gid_t gid;
    const struct string_list *untouchable; /* gitignore patterns */
};

/* `target` is a folder or a file. Of a tree that is not whole, only the files are taken. */
bool merge_changes(const struct merge *merge, int staging, int target, bool is_whole,
                   struct error *error);
