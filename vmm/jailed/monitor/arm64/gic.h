/* KVM's own GICv3: a distributor, and for each vCPU a redistributor and a CPU interface. It has no
 * ITS, since no device signals by message. */
#pragma once

#include "jailed/monitor/kvm/vm.h"
#include "lib/base/buffer.h"
#include "lib/base/cursor.h"

/* Once the VM has all its vCPUs. */
bool gic_create(const struct vm *vm, struct error *error);

/* The saved state is only values. Which register each goes to is not for it to say. */
bool gic_save(const struct vm *vm, struct buffer *state, struct error *error);
bool gic_restore(const struct vm *vm, struct cursor *state, struct error *error);
