/* A sandbox's inputs and canaries, on their disk. */
#pragma once

#include "supervisor/sandbox.h"

/* Packs and logs them. A snapshot's are there already, and are checked against the policy. */
bool inputs_prepare(struct sandbox *sandbox, struct error *error);
