/* Writing a tree as a SquashFS file. Only what is in the finished tree is written, so a guest that
 * reads its raw disk finds nothing that a later layer removed; and in the order of the names, so
 * the same tree gives the same bytes, whatever it came from. */
#pragma once

#include "jailed/import/tree.h"

bool squash_write(struct tree *tree, struct error *error);
