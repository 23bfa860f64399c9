/* Writes what is left of a repository when only its HEAD's past is kept, or only HEAD: one pack, an
 * index, and the branch and the tags that lead into it. */
#pragma once

#include "lib/base/error.h"
#include "lib/protocol/keys.h"

/* From git's folder, into an empty one. It changes the working folder. */
bool trimming_write(int from, int to, enum git_history kept, struct error *error);
