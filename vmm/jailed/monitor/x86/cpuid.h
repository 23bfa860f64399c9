#pragma once

#include "jailed/monitor/kvm/vm.h"
#include "lib/base/buffer.h"
#include "lib/base/cursor.h"

#define ON_ITS_OWN_CPU \
    "; restore it on a host with the kind of CPU that it was saved on, or take it with `cpu = " \
    "baseline`"

/* The features that features.c chooses, on one package of `count` cores with a thread each. */
bool cpuid_apply(const struct vm *vm, int vcpu, uint32_t index, uint32_t count,
                 struct error *error);

/* A saved guest goes on using what it saw at its boot. So it can run only on the same model of CPU,
 * with every feature that it had. No saved state ever sets a vCPU's CPUID. */
void cpuid_save(struct buffer *state);
bool cpuid_check(struct cursor *state, struct error *error);
