#include "monitor/x86/cpuid.h"

#include <asm/kvm_para.h>

#define BIT(number) (UINT32_C(1) << (number))

enum { ENTRIES_MAX = 256 };

#define LEAF_FEATURES 1U
#define LEAF_CACHES 4U
#define LEAF_PERFORMANCE_COUNTERS 0xaU
#define LEAF_TOPOLOGY 0xbU
#define LEAF_TOPOLOGY_V2 0x1fU
#define LEAF_AMD_FEATURES 0x80000001U
#define LEAF_AMD_SIZES 0x80000008U
#define LEAF_AMD_SVM 0x8000000aU
#define LEAF_AMD_CACHES 0x8000001dU
#define LEAF_AMD_TOPOLOGY 0x8000001eU
#define LEAF_AMD_PERFORMANCE_COUNTERS 0x80000022U

#define ECX_VMX BIT(5)
#define ECX_TSC_DEADLINE BIT(24)
#define ECX_HYPERVISOR BIT(31)
#define EDX_MANY_THREADS BIT(28)
#define AMD_ECX_SVM BIT(2)
#define AMD_ECX_CORE_COUNTERS BIT(23)

/* Each paravirtual feature is more of the host kernel within the guest's reach. */
#define PARAVIRTUAL_FEATURES \
    (BIT(KVM_FEATURE_CLOCKSOURCE2) | BIT(KVM_FEATURE_CLOCKSOURCE_STABLE_BIT) | \
     BIT(KVM_FEATURE_NOP_IO_DELAY) | BIT(KVM_FEATURE_PV_EOI) | BIT(KVM_FEATURE_PV_UNHALT))

struct table {
    struct kvm_cpuid2 head;
    struct kvm_cpuid_entry2 entries[ENTRIES_MAX];
};

struct position {
    uint32_t index;
    uint32_t count;
    uint32_t id_bits;
};

/* Only the last level of cache is shared between cores. */
static uint32_t cache_sharing(uint32_t eax, struct position cpu)
{
    uint32_t level = eax >> 5 & 7;
    return (eax & 0x3fff) | (level >= 3 ? (cpu.count - 1) << 14 : 0);
}

/* Returns whether to keep the entry. Nested virtualisation and performance counters are left out:
 * they are large surfaces of the host kernel that no task needs. */
static bool adjust(struct kvm_cpuid_entry2 *entry, struct position cpu)
{
    switch (entry->function) {
    case LEAF_FEATURES:
        entry->ebx = (entry->ebx & 0xffff) | BIT(cpu.id_bits) << 16 | cpu.index << 24;
        entry->ecx = (entry->ecx & ~ECX_VMX) | ECX_TSC_DEADLINE | ECX_HYPERVISOR;
        entry->edx = cpu.count > 1 ? entry->edx | EDX_MANY_THREADS : entry->edx & ~EDX_MANY_THREADS;
        return true;
    case LEAF_CACHES:
        entry->eax =
            entry->eax & 0x1f ? cache_sharing(entry->eax, cpu) | (BIT(cpu.id_bits) - 1) << 26 : 0;
        return true;
    case LEAF_AMD_CACHES:
        entry->eax = cache_sharing(entry->eax, cpu);
        return true;
    case LEAF_AMD_FEATURES:
        entry->ecx &= ~(AMD_ECX_SVM | AMD_ECX_CORE_COUNTERS);
        return true;
    case LEAF_AMD_SIZES:
        entry->ecx = cpu.id_bits << 12 | (cpu.count - 1);
        return true;
    case LEAF_AMD_TOPOLOGY:
        entry->eax = entry->ebx = cpu.index;
        entry->ecx = 0;
        return true;
    case KVM_CPUID_FEATURES:
        entry->eax &= PARAVIRTUAL_FEATURES;
        return true;
    case LEAF_PERFORMANCE_COUNTERS:
    case LEAF_AMD_PERFORMANCE_COUNTERS:
    case LEAF_AMD_SVM:
    case LEAF_TOPOLOGY:
    case LEAF_TOPOLOGY_V2:
        return false;
    default:
        return true;
    }
}

static void add_topology(struct table *table, struct position cpu)
{
    enum { THREADS = 1, CORES = 2 };
    const struct kvm_cpuid_entry2 levels[] = {
        {.index = 0, .eax = 0, .ebx = 1, .ecx = THREADS << 8 | 0},
        {.index = 1, .eax = cpu.id_bits, .ebx = cpu.count, .ecx = CORES << 8 | 1},
        {.index = 2, .ecx = 2},
    };
    for (size_t i = 0; i < COUNT_OF(levels) && table->head.nent < ENTRIES_MAX; i++) {
        struct kvm_cpuid_entry2 *entry = &table->entries[table->head.nent++];
        *entry = levels[i];
        entry->function = LEAF_TOPOLOGY;
        entry->flags = KVM_CPUID_FLAG_SIGNIFCANT_INDEX;
        entry->edx = cpu.index;
    }
}

/* The words that say which CPU this is, and then those that list its features. */
static const struct {
    uint32_t leaf, index;
    enum { EAX, EBX, ECX, EDX } word;
    uint32_t mask;
} identity[] = {
    {0, 0, EBX, UINT32_MAX},
    {LEAF_FEATURES, 0, EAX, ~0xfU}, /* family and model, without the stepping */
    {LEAF_FEATURES, 0, ECX, UINT32_MAX},
    {LEAF_FEATURES, 0, EDX, ~EDX_MANY_THREADS},
    {7, 0, EBX, UINT32_MAX},
    {7, 0, ECX, UINT32_MAX},
    {7, 0, EDX, UINT32_MAX},
    {7, 1, EAX, UINT32_MAX},
    {0xd, 0, EAX, UINT32_MAX},
    {0xd, 1, EAX, UINT32_MAX},
    {LEAF_AMD_FEATURES, 0, ECX, UINT32_MAX},
    {LEAF_AMD_FEATURES, 0, EDX, UINT32_MAX},
};

enum { MODEL_WORDS = 2 };

static uint32_t own_identity[COUNT_OF(identity)];

static void note_identity(const struct table *table)
{
    for (const struct kvm_cpuid_entry2 *entry = table->entries;
         entry < table->entries + table->head.nent; entry++) {
        const uint32_t words[] = {entry->eax, entry->ebx, entry->ecx, entry->edx};
        for (size_t i = 0; i < COUNT_OF(identity); i++)
            if (identity[i].leaf == entry->function && identity[i].index == entry->index)
                own_identity[i] = words[identity[i].word] & identity[i].mask;
    }
}

void cpuid_save(struct buffer *state)
{
    for (size_t i = 0; i < COUNT_OF(identity); i++)
        buffer_put_u32(state, own_identity[i]);
}

bool cpuid_check(struct cursor *state, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(identity); i++) {
        uint32_t saved = cursor_u32(state);
        if (i < MODEL_WORDS && saved != own_identity[i])
            return fail(error, "it was saved on another model of CPU" ON_ITS_OWN_CPU);
        if (saved & ~own_identity[i])
            return fail(error,
                        "it was saved on another CPU, with features that this one lacks (%#x in "
                        "CPUID leaf %#x)" ON_ITS_OWN_CPU,
                        saved & ~own_identity[i], identity[i].leaf);
    }
    return true;
}

bool cpuid_apply(const struct vm *vm, int vcpu, uint32_t index, uint32_t count, struct error *error)
{
    struct table table = {.head.nent = ENTRIES_MAX};
    if (!KVM_CALL(vm->kvm, KVM_GET_SUPPORTED_CPUID, &table, error))
        return false;
    struct position cpu = {index, count, count > 1 ? 32 - (uint32_t)__builtin_clz(count - 1) : 0};
    uint32_t offered = table.head.nent;
    table.head.nent = 0;
    for (uint32_t i = 0; i < offered; i++)
        if (adjust(&table.entries[i], cpu))
            table.entries[table.head.nent++] = table.entries[i];
    add_topology(&table, cpu);
    note_identity(&table);
    return KVM_CALL(vcpu, KVM_SET_CPUID2, &table, error);
}
