#pragma once

#include "jailed/monitor/kvm/vm.h"

bool vm_create(struct vm *vm, int kvm, uint64_t memory_size, struct error *error);
