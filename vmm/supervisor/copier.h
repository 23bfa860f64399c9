/* Starts the jailed helper that writes a guest's tree on the host, and takes its report. */
#pragma once

#include "jail/spawn.h"
#include "protocol/copyout.h"

struct copier_plan {
    struct waivers waivers;
    struct copyout_job job;
    int target;
    int input_disk; /* these two for a patch; else -1 */
    int extents;
};

struct copier {
    const char *program;
    struct helper helper;
};

/* Returns the pipe to write the tree to, or -1. */
int copier_start(struct copier *copier, const struct copier_plan *plan, struct error *error);
/* Once that pipe is closed. If the helper gave no report, `report` only says how it ended. */
bool copier_finish(struct copier *copier, struct copyout_report *report);
/* For a sandbox that may outlast this version of Cordon: see helper_keep_program. */
void copier_keep_programs(void);
