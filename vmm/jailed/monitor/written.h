/* Which pages of a guest's memory were written since it was last saved or restored. KVM knows of
 * the guest's own writes, and the devices note theirs in each region's `written`. */
#pragma once

#include "jailed/monitor/kvm/vm.h"
#include "lib/base/error.h"
#include "lib/protocol/sparse.h"

/* Takes the memory for that, which cannot be had after the seal. */
void written_prepare(struct vm *vm);

/* Begins afresh. The vCPUs and the devices are stopped, for this and the next. */
bool written_forget(struct vm *vm, struct error *error);

/* Puts those pages on a sparse stream, and forgets them. Leaves the cause in errno. */
bool written_put(struct vm *vm, struct byte_stream *stream);
