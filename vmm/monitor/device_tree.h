/* The guest's description of its machine, made from the device list. */
#pragma once

#include "base/error.h"
#include "monitor/guest_memory.h"
#include "protocol/machine.h"

enum { INTERRUPT_CONTROLLER_PHANDLE = 1 };

/* Builds the tree in `tree`, and sets `*size` from the room there to what it took. */
bool device_tree_build(void *tree, size_t *size, const struct machine *machine,
                       struct error *error);

/* Begins a node for a device at an address. Returns 0 or a libfdt error. */
int device_tree_begin_device(void *tree, const char *name, const char *compatible,
                             struct guest_address address, uint64_t size);
