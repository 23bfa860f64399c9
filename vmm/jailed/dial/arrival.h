/* The start of a connection: its rule, and its first step. */
#pragma once

#include "jailed/dial/plan.h"

/* Takes `stream`. */
void connection_begin(const struct plan *plan, const struct dial_request *request, int stream);
