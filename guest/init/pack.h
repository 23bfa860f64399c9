#pragma once

#include "lib/protocol/request.h"

/* Writes what is at the request's path to stdout, as a tree (lib/protocol/tree.h). A folder gives
 * its content, a file gives one entry with its name, and a path with nothing there an empty tree.
 * An item is one entry in either case, and must be there. */
bool pack_tree(const struct pack_request *request, struct error *error);
