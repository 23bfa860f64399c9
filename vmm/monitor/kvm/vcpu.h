#pragma once

#include "monitor/bus.h"

/* Creates the vCPUs, each with a thread that runs it after threads_release. */
bool vcpus_create(const struct vm *vm, uint32_t count, struct bus *bus, struct error *error);
