/* The emulated host's machine: QEMU's software CPU, with this machine's root shared by virtiofsd.
 */
#pragma once

#include <sys/types.h>

#include "tools/emulate/model.h"

struct emulator {
    const struct host_model *model;
    pid_t qemu;
    pid_t sharer;
};

/* Whether QEMU, and all that it would boot, are there. */
bool emulator_check(const struct host_model *model, struct error *error);
/* Both die with the caller. Sets `*agent` to a stream that leads to the emulated host's init. */
bool emulator_start(struct emulator *emulator, int folder, bool uplink, int *agent,
                    struct error *error);
void emulator_end(struct emulator *emulator);
