/* A vCPU's registers, which KVM lists and moves one at a time. They include the timer and its
 * counter, what the CPU says of its features, and the settings of KVM's firmware calls. */
#pragma once

#include "jailed/monitor/kvm/vm.h"
#include "lib/base/buffer.h"
#include "lib/base/cursor.h"

#define ON_ITS_OWN_CPU "; restore it on a host with the kind of CPU that it was saved on"

/* The first is ready to boot. The others are off until it turns them on through PSCI. None has
 * performance counters, SVE or pointer authentication. */
bool registers_prepare(const struct vm *vm, int vcpu, bool is_first, struct error *error);

/* The CPU's maker, model and revision, as in MIDR_EL1. */
uint32_t registers_model(int vcpu);

bool registers_save(int vcpu, struct buffer *state, struct error *error);
/* It sets none that KVM did not list for a vCPU of ours. */
bool registers_restore(int vcpu, struct cursor *state, struct error *error);
