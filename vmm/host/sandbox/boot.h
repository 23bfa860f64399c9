/* Gives a prepared sandbox its running guest: from a snapshot, from a template, or by a cold boot.
 */
#pragma once

#include "host/sandbox/outcome.h"
#include "host/sandbox/sandbox.h"

/* Returns once the guest is ready for a command. `why_cold` is set if it was to start from a
 * template, and could not. */
bool sandbox_boot(struct sandbox *sandbox, struct error *why_cold, struct outcome *failure);

/* In place of a machine that was discarded, on the same disk, which is `disk` again by now. */
bool sandbox_boot_checkpoint(struct sandbox *sandbox, int machine, int disk,
                             struct outcome *failure);
