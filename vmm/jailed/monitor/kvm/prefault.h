/* Maps in one go the pages of a template that its guest is about to touch. Each would otherwise
 * cost it an exit, or two if it is read before it is written. */
#pragma once

#include "jailed/monitor/kvm/vm.h"

/* For a machine that is restored and has not run. The runs are at `offset` in the file. Whatever
 * the host's kernel cannot do of this is left to the guest's own faults. */
void prefault(const struct vm *vm, int file, uint64_t offset, uint32_t count);
