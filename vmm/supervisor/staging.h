/* Where an output is written while it may still be cut off: under a name that says so, from which
 * it is renamed into place. */
#pragma once

#include "base/janitor.h"
#include "policy/policy.h"

/* Makes the folder that the output goes in, and checks that it can be written. */
bool staging_prepare(const struct policy_output *output, struct error *error);
/* Makes and opens an empty folder or, for a patch, an empty file. -1 on failure. The caller
 * dismisses the janitor, once it has committed or discarded it. */
int staging_open(const struct policy_output *output, struct janitor *janitor, struct error *error);
/* Replaces nothing that has content. */
bool staging_commit(const struct policy_output *output, int staged, struct error *error);
void staging_discard(const struct policy_output *output);
