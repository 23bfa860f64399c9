/* What one source of a COPY, or one mount, takes from the context or from a stage.
 *
 * A selection is a JSON object: a `path`, with wildcards unless it is `literal`; patterns to
 * `exclude`; and whether to keep the `parents`. In the stream, each thing that it matches is an
 * entry with no slash in its name, followed by what that holds. A symlink in the path is followed,
 * as if the folder were the root. */
#pragma once

#include <jansson.h>

#include "lib/context/packer.h"

bool selection_pack(struct packer *packer, int root, const json_t *selection);
