/* What the supervisor and its copy-out helpers say to each other. As in machine.h, both come from
 * one build. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/digest.h"
#include "base/error.h"

/* The descriptors that a helper starts with, beside those of jail/spawn.h. */
enum {
    COPYOUT_FD_TREE = 4,   /* the guest's stream */
    COPYOUT_FD_TARGET,     /* an empty folder; for a patch, an empty file */
    COPYOUT_FD_INPUT_DISK, /* for a patch */
    COPYOUT_FD_EXTENTS,    /* for a patch: the input's extent map */
};

struct copyout_job {
    uint64_t size_limit;
    bool is_item; /* the tree is TREE_ITEM, out of which no link may lead */
};

struct copyout_report {
    bool complete;
    bool cut_off; /* the stream ended too soon */
    uint64_t files;
    uint64_t bytes;
    uint64_t skipped; /* devices, pipes, sockets and links that lead out */
    char first_skipped[256];
    struct digest digest; /* of what was written, complete or not */
    struct error error;
};

static inline void copyout_note_skipped(struct copyout_report *report, const char *path)
{
    if (report->skipped++ == 0)
        snprintf(report->first_skipped, sizeof report->first_skipped, "%.200s", path);
}
