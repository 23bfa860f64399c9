#pragma once

#include "monitor/bus.h"

/* Creates the VM's vCPUs, each with a thread that runs it after threads_release. */
bool vcpus_create(struct vm *vm, uint32_t count, struct bus *bus, struct error *error);

/* Returns once every vCPU has left the guest, with no instruction half done. */
void vcpus_pause(const struct vm *vm);
void vcpus_resume(const struct vm *vm);
