/* The pipes and the terminal behind a job's stdin, stdout and stderr. */
#pragma once

#include "lib/protocol/request.h"

struct job_streams {
    int theirs[STREAM_COUNT];
    int ours[STREAM_COUNT]; /* -1 where the agent has nothing to relay */
    int terminal;           /* the master, or -1 */
};

/* The caller closes all that is open in `streams`, also on failure. */
bool job_streams_open(struct job_streams *streams, const struct exec_request *request,
                      struct error *error);
/* In the job's process, which leads a new session. */
bool job_streams_adopt(const struct job_streams *streams, struct error *error);
