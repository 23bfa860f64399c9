/* Finds the template for a sandbox's machine, or makes it. */
#pragma once

#include "host/sandbox/sandbox.h"
#include "host/snapshot/template.h"

/* For reading. -1 if there is to be no template; `failure` then says whether the run was stopped.
 */
int sandbox_obtain_template(struct sandbox *sandbox, const struct template *template,
                            struct outcome *failure);
/* Whether that failure is the sandbox's own, so that no cold boot is to follow. */
bool templating_was_final(const struct sandbox *sandbox, const struct outcome *failure);
