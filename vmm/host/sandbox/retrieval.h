/* Gets one tree out of a sandbox at its end: from its guest, or if that no longer answers, from its
 * disk.  */
#pragma once

#include "host/sandbox/sandbox.h"
#include "lib/protocol/copyout.h"
#include "lib/protocol/remote_job.h"

struct retrieval {
    struct sandbox *sandbox;
    /* Asks whichever guest the sandbox has now, and fills in the report. Returns whether that guest
     * still answers. If it does not and the report has no files, nothing may have been kept. */
    bool (*copy)(struct retrieval *);
    struct copyout_report report;
    bool is_salvaged; /* the report then does not call it complete */
};

/* First ends all of the task's processes, as nothing may change the files while they are read. */
void retrieval_run(struct retrieval *retrieval);
/* Waits for a job that sends a tree. Fails if the guest cannot be asked for anything more. */
bool retrieval_relay(struct sandbox *sandbox, struct remote_job *job, struct error *error);
/* The fields of an `output` record. */
json_t *retrieval_describe(const struct retrieval *retrieval, const char *name, const char *to);
