/* What the two copy-out programs share. */
#pragma once

#include <linux/filter.h>

#include "lib/protocol/copyout.h"

/* Takes the job, confines the process, runs `copy`, and reports to the supervisor. */
_Noreturn void copyout_run(const struct sock_fprog *filter, int writable_folder,
                           bool (*copy)(const struct copyout_job *, struct copyout_report *));
