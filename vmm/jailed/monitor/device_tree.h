/* The guest's description of its machine, made from the device list. */
#pragma once

#include "jailed/monitor/guest_memory.h"
#include "lib/base/error.h"
#include "lib/protocol/machine.h"

enum { INTERRUPT_CONTROLLER_PHANDLE = 1 };

/* Builds the tree in `tree`, and sets `*size` from the room there to what it took. */
bool device_tree_build(void *tree, size_t *size, const struct machine *machine,
                       struct error *error);

/* These return 0 or a libfdt error. The caller ends a node that it has begun. */
int device_tree_add_cpus(void *tree, uint32_t count, int (*describe)(void *tree, uint32_t index));
int device_tree_begin_cpu(void *tree, uint32_t id);
int device_tree_begin_device(void *tree, const char *name, const char *compatible,
                             struct guest_address address, uint64_t size);
