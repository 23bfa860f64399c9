/* The parts of packing an input that need the jailed helper. */
#pragma once

#include "image/input_disk.h"
#include "policy/policy.h"

/* For one of a policy's inputs, whose `from` has been resolved to this. */
struct input_source input_source_of(const struct policy_input *input, const char *from,
                                    const struct string_list *reserved, struct waivers waivers);
