/* Every path into and out of one sandbox, for `cordon explain` and the audit log alike.
 * docs/explain.md lists the fields. */
#pragma once

#include "host/launch/options.h"
#include "host/reach/explain.h"

/* Of `start`, it uses `cold`, `rules` and `snapshot`. `held` are a snapshot's inputs. It reads
 * symlinks, and no file. */
json_t *listing_json(const struct explained *sandbox, const struct start_options *start,
                     const struct packed_input *held, size_t held_count);
