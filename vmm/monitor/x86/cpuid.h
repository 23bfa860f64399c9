#pragma once

#include "monitor/kvm/vm.h"

/* The host's features as KVM offers them, on one package of `count` cores with a thread each. */
bool cpuid_apply(const struct vm *vm, int vcpu, uint32_t index, uint32_t count,
                 struct error *error);
