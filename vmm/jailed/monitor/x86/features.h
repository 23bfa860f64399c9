/* What a guest's CPUID says, as a pure function of what KVM offers. */
#pragma once

#include <asm/kvm.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { FEATURES_ADDED_MAX = 3 };

struct cpu_shape {
    uint32_t index, count; /* it is one package of `count` cores, with a thread each */
    bool is_baseline;
};

/* Changes the entries in place, and returns how many there now are. `entries` has room for
 * FEATURES_ADDED_MAX more. */
uint32_t features_choose(struct kvm_cpuid_entry2 *entries, uint32_t count, struct cpu_shape cpu);
