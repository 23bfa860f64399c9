/* The jailed helpers that write a guest's tree on the host, and then move it into place. */
#pragma once

#include "lib/base/heap.h"
#include "lib/jail/helper.h"
#include "lib/protocol/copyout.h"
#include "lib/protocol/landing.h"
#include "lib/protocol/staging.h"

struct copier_plan {
    struct waivers waivers;
    struct copyout_job job;
    int target;
    int input_disk; /* these two for a patch; else -1 */
    int extents;
};

/* Returns the pipe to write the tree to, or -1. */
int copier_start(struct helper *copier, const struct copier_plan *plan, struct error *error);
/* Once that pipe is closed. If the helper gave no report, `report` only says how it ended. */
bool copier_finish(struct helper *copier, struct copyout_report *report);
/* No signal cuts this short. */
bool copier_land(struct waivers waivers, const struct landing *landing,
                 const struct staging *staging, struct error *error);
/* For a sandbox that may outlast this version of Cordon: see helper_keep_program. */
void copier_keep_programs(void);
