#pragma once

#include "lib/protocol/request.h"

/* Puts the tree on stdin at the request's path, as lib/protocol/arrival.h says. */
bool unpack_tree(const struct unpack_request *request, struct error *error);
