/* Gives a prepared sandbox its running guest: from a snapshot, from a template, or by a cold boot.
 */
#pragma once

#include "supervisor/sandbox.h"

/* Returns once the guest is ready for a command. */
bool sandbox_boot(struct sandbox *sandbox, struct outcome *failure);

/* For the machines that a template is made with. */

/* Waits for the job to finish or, without one, for the agent's greeting and the gateway's. */
bool boot_await(struct sandbox *sandbox, const struct remote_job *job, struct outcome *failure);
void boot_discard_vm(struct sandbox *sandbox);
