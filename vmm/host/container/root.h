/* A container's root, as a share. If it is the engine's own storage, what the container writes goes
 * there, so that the engine can copy, compare and commit it. Any other folder is only read, and the
 * guest keeps the changes. */
#pragma once

#include "host/container/plan.h"

/* Adds its share and its step, and then the steps that bring the policy's files into it. */
void root_plan(struct plan *plan);
