/* Gives a prepared sandbox its running guest: from a snapshot, from a template, or by a cold boot.
 */
#pragma once

#include "supervisor/sandbox.h"

/* Returns once the guest is ready for a command. */
bool sandbox_boot(struct sandbox *sandbox, struct outcome *failure);
