/* Searches archives and git's objects for credentials, by a jailed helper. What was found in each
 * archive, pack and set of loose objects is kept by its hash, so that it is searched only once. */
#pragma once

#include "host/inputs/source.h"
#include "lib/base/error.h"
#include "lib/keys/findings.h"
#include "lib/keys/hits.h"

/* Goes by the source's `allow`, `secrets` and `waivers`. What is kept is shared only
 * by sources with the same `from` if `is_apart`, as when a helper has given the holders' hashes. */
bool holders_search(const struct key_holders *holders, const struct input_source *source,
                    bool is_apart, struct key_findings *findings, struct error *error);
