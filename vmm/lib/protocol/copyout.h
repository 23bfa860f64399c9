/* What the supervisor and its copy-out helpers say to each other. As in machine.h, both come from
 * one build. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/digest.h"
#include "lib/base/error.h"

/* The descriptors that a helper starts with, beside those of lib/jail/spawn.h. */
enum {
    COPYOUT_FD_TREE = 4,   /* the guest's stream */
    COPYOUT_FD_TARGET,     /* an empty folder; for a patch, an empty file */
    COPYOUT_FD_INPUT_DISK, /* for a patch */
    COPYOUT_FD_EXTENTS,    /* for a patch: the marks of what was withheld, and the extent map */
    COPYOUT_FD_SPOOL,      /* for a patch: an empty file */
};

struct copyout_job {
    uint64_t size_limit;
    uint64_t spool_limit;
    bool is_of_image; /* a patch with no input disk or extents: see PACK_AGAINST_IMAGE */
    bool is_item;     /* the tree is TREE_ITEM, out of which no link may lead */
};

enum left_out_reason {
    LEFT_OUT_SPECIAL = 1,
    LEFT_OUT_LINK,
    LEFT_OUT_UNREADABLE,
    LEFT_OUT_IGNORED,
    LEFT_OUT_EXCLUDED,
    LEFT_OUT_ENCODING,
};

struct copyout_report {
    bool complete;
    bool cut_off; /* the stream ended too soon */
    uint64_t files;
    uint64_t bytes;
    uint64_t skipped;
    /* As many of those as fit: for each, a byte for its reason, its path and a NUL. */
    char left_out[32768];
    size_t left_out_size;
    struct digest digest; /* of what was written, complete or not */
    struct error error;
};

/* For an entry that is no file, link or folder. */
static inline enum left_out_reason copyout_reason_for(uint32_t mode)
{
    return mode & S_IFMT ? LEFT_OUT_SPECIAL : LEFT_OUT_UNREADABLE;
}

static inline void copyout_leave_out(struct copyout_report *report, const char *path,
                                     enum left_out_reason reason)
{
    size_t size = strlen(path) + 2;
    report->skipped++;
    if (size >= sizeof report->left_out - report->left_out_size)
        return;
    snprintf(report->left_out + report->left_out_size, size, "%c%s", reason, path);
    report->left_out_size += size;
}
