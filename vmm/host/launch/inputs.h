/* A sandbox's inputs and canaries, on their disk. */
#pragma once

#include "host/sandbox/plan.h"
#include "lib/base/heap.h"

/* Packs and logs them. A snapshot's are there already, and are checked against the policy. */
bool inputs_prepare(struct sandbox_plan *plan, const struct string_list *reserved,
                    struct error *error);
