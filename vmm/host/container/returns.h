/* Brings back what a container changed in its writable binds. The guest sends only that, a jailed
 * helper writes it to a hidden folder, and it is moved into place from there, through no symlink.
 * So what others wrote to the same folder meanwhile stays. */
#pragma once

#include "host/container/plan.h"
#include "host/sandbox/run.h"

/* Before run_finish. If something is lost, the run's outcome or its warnings say so. */
void returns_collect(struct run *run, const struct plan *plan);
