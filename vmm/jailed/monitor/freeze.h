/* A frozen machine: the guest's RAM, and after it the state of its CPUs and devices. Templates,
 * snapshots and forks all start from one. */
#pragma once

#include "jailed/monitor/bus.h"
#include "lib/formats/mosaic.h"

/* Takes the memory that saving and restoring need, which cannot be had after the seal. */
void freeze_prepare(void);

/* Stops the vCPUs and the devices, and writes the machine to `pipe` as a sparse stream. */
bool freeze_save(struct vm *vm, struct bus *bus, int pipe, enum monitor_order how,
                 struct error *error);
void freeze_thaw(struct bus *bus);

/* For a machine that has never run. The file is mapped privately, and must never change. */
bool freeze_restore(const struct vm *vm, struct bus *bus, const struct mosaic *file,
                    struct error *error);
