/* A guest gets only the leaves and bits that are listed here. So a feature that a newer CPU or KVM
 * brings is off until its state is known to be saved, and to need nothing of the monitor. Left out
 * on purpose: AMX, which needs a larger state and a permission; CET; SGX; and nested
 * virtualisation, tracing and performance counters, which are large surfaces of the host's kernel.
 */
#include "jailed/monitor/x86/features.h"

#include <asm/kvm_para.h>
#include <sys/param.h>

#include "lib/base/error.h"

#define BIT(number) (UINT32_C(1) << (number))
#define ALL UINT32_MAX
#define WHOLE \
    { \
        ALL, ALL, ALL, ALL \
    }
#define EACH_INDEX UINT32_MAX

#define LEAF_FEATURES 1U
#define LEAF_CACHES 4U
#define LEAF_TOPOLOGY 0xbU
#define LEAF_STATE 0xdU
#define LEAF_AMD_SIZES 0x80000008U
#define LEAF_AMD_CACHES 0x8000001dU
#define LEAF_AMD_TOPOLOGY 0x8000001eU

#define ECX_TSC_DEADLINE BIT(24)
#define ECX_HYPERVISOR BIT(31)
#define EDX_MANY_THREADS BIT(28)

/* Each is more of the host kernel within the guest's reach. */
#define PARAVIRTUAL \
    (BIT(KVM_FEATURE_CLOCKSOURCE2) | BIT(KVM_FEATURE_CLOCKSOURCE_STABLE_BIT) | \
     BIT(KVM_FEATURE_NOP_IO_DELAY) | BIT(KVM_FEATURE_PV_EOI) | BIT(KVM_FEATURE_PV_UNHALT))

enum {
    STATES = 0x2ff,        /* x87, SSE, AVX, MPX, AVX-512 and protection keys */
    BASELINE_STATES = 0x7, /* the first three */
    STATE_LEGACY_SIZE = 576,
    BASELINE_INTEL = 0x406f0, /* Broadwell */
    BASELINE_AMD = 0x800f10,  /* the first Zen */
    BASELINE_ADDRESS_BITS = 48 << 8 | 39,
};

/* The masks are of EAX, EBX, ECX and EDX. The baseline is x86-64-v3 with AES, carry-less
 * multiplication, ADX, random numbers, SMEP and SMAP, which both of those models have. */
/* clang-format off */
static const struct leaf {
    uint32_t function, index;
    uint32_t masks[4], baseline[4];
} leaves[] = {
    {0, 0, WHOLE, WHOLE},
    /* SSE3 to AVX, AES, FMA, x2APIC and RDRAND; PCID too, outside the baseline. */
    {LEAF_FEATURES, 0, {ALL, ALL, 0xfffa3203, 0x1f8bfbff}, {ALL, ALL, 0xfff83203, 0x178bfbff}},
    {2, 0, WHOLE, WHOLE},
    {LEAF_CACHES, EACH_INDEX, WHOLE, WHOLE},
    {6, 0, {0x4}, {0x4}}, /* the APIC's timer always runs */
    /* BMI to AVX-512, SHA, TSX, protection keys, five-level paging, and controls of speculation. */
    {7, 0, {ALL, 0xf1bf6ffb, 0x1a415f7e, 0xbc814510}, {0, 0x1c01a9, 0, 0x8c000400}},
    {7, 1, {0x801cb7, 0, 0, 0x4430}, {0}}, /* more vector and string instructions */
    {7, 2, {0, 0, 0, 0x3f}, {0}},          /* more controls of speculation */
    {LEAF_STATE, 0, {STATES, ALL}, {BASELINE_STATES, ALL}},
    {LEAF_STATE, 1, {0xf, ALL}, {0x1}}, /* the forms of XSAVE */
    {LEAF_STATE, EACH_INDEX, WHOLE, WHOLE},
    {KVM_CPUID_SIGNATURE, 0, WHOLE, WHOLE},
    {KVM_CPUID_FEATURES, 0, {PARAVIRTUAL}, {PARAVIRTUAL}},
    {0x80000000, 0, WHOLE, WHOLE},
    /* Long mode, NX, large pages, RDTSCP, LZCNT, and AMD's own instructions and topology. */
    {0x80000001, 0, {ALL, 0, 0x610bf3, 0xefd3fbff}, {0, 0, 0x400123, 0x2d93fbff}},
    {0x80000002, 0, WHOLE, WHOLE}, /* its name */
    {0x80000003, 0, WHOLE, WHOLE},
    {0x80000004, 0, WHOLE, WHOLE},
    {0x80000005, 0, WHOLE, WHOLE}, /* its caches */
    {0x80000006, 0, WHOLE, WHOLE},
    {0x80000007, 0, {0, 0, 0, 0x100}, {0, 0, 0, 0x100}}, /* the TSC's rate is fixed */
    {LEAF_AMD_SIZES, 0, {ALL, 0x770ad205}, {ALL, 0x1000}}, /* and AMD's controls of speculation */
    {LEAF_AMD_CACHES, EACH_INDEX, WHOLE, WHOLE},
    {LEAF_AMD_TOPOLOGY, 0, {0}, {0}},
    {0x80000021, 0, {0x78000367, 0, 0x6}, {0}}, /* which flaws it lacks */
};
/* clang-format on */

static bool mask(struct kvm_cpuid_entry2 *entry, bool is_baseline)
{
    uint32_t states = (is_baseline ? BASELINE_STATES : STATES) | 0x3;
    if (entry->function == LEAF_STATE && (entry->index >= 32 || !(states & BIT(entry->index))))
        return false;
    for (const struct leaf *leaf = leaves; leaf < leaves + COUNT_OF(leaves); leaf++) {
        if (leaf->function != entry->function ||
            (leaf->index != EACH_INDEX && leaf->index != entry->index))
            continue;
        const uint32_t *masks = is_baseline ? leaf->baseline : leaf->masks;
        entry->eax &= masks[0];
        entry->ebx &= masks[1];
        entry->ecx &= masks[2];
        entry->edx &= masks[3];
        return true;
    }
    return false;
}

static uint32_t id_bits(struct cpu_shape cpu)
{
    return cpu.count > 1 ? 32 - (uint32_t)__builtin_clz(cpu.count - 1) : 0;
}

/* Only the last level of cache is shared between cores. */
static uint32_t cache_sharing(uint32_t eax, struct cpu_shape cpu)
{
    uint32_t level = eax >> 5 & 7;
    return (eax & 0x3fff) | (level >= 3 ? (cpu.count - 1) << 14 : 0);
}

static void shape(struct kvm_cpuid_entry2 *entry, struct cpu_shape cpu)
{
    switch (entry->function) {
    case LEAF_FEATURES:
        if (cpu.is_baseline) /* only Intel's family has no extension */
            entry->eax = (entry->eax >> 8 & 0xf) == 6 ? BASELINE_INTEL : BASELINE_AMD;
        entry->ebx = (entry->ebx & 0xffff) | BIT(id_bits(cpu)) << 16 | cpu.index << 24;
        entry->ecx |= ECX_TSC_DEADLINE | ECX_HYPERVISOR;
        entry->edx = cpu.count > 1 ? entry->edx | EDX_MANY_THREADS : entry->edx & ~EDX_MANY_THREADS;
        break;
    case LEAF_CACHES:
        entry->eax =
            entry->eax & 0x1f ? cache_sharing(entry->eax, cpu) | (BIT(id_bits(cpu)) - 1) << 26 : 0;
        break;
    case LEAF_AMD_CACHES:
        entry->eax = cache_sharing(entry->eax, cpu);
        break;
    case LEAF_AMD_SIZES:
        entry->eax = cpu.is_baseline ? BASELINE_ADDRESS_BITS : entry->eax;
        entry->ecx = id_bits(cpu) << 12 | (cpu.count - 1);
        break;
    case LEAF_AMD_TOPOLOGY:
        entry->eax = entry->ebx = cpu.index;
        break;
    default:
        break;
    }
}

/* The size of the whole saved state is where its last part ends. */
static void settle_state_size(struct kvm_cpuid_entry2 *entries, uint32_t count)
{
    uint32_t size = STATE_LEGACY_SIZE;
    for (uint32_t i = 0; i < count; i++)
        if (entries[i].function == LEAF_STATE && entries[i].index > 1)
            size = MAX(size, entries[i].ebx + entries[i].eax);
    for (uint32_t i = 0; i < count; i++)
        if (entries[i].function == LEAF_STATE && entries[i].index == 0 && entries[i].eax)
            entries[i].ebx = entries[i].ecx = size;
}

uint32_t features_choose(struct kvm_cpuid_entry2 *entries, uint32_t count, struct cpu_shape cpu)
{
    enum { THREADS = 1, CORES = 2 };
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (mask(&entries[i], cpu.is_baseline)) {
            shape(&entries[i], cpu);
            entries[kept++] = entries[i];
        }
    }
    settle_state_size(entries, kept);
    const struct kvm_cpuid_entry2 levels[FEATURES_ADDED_MAX] = {
        {.index = 0, .eax = 0, .ebx = 1, .ecx = THREADS << 8 | 0},
        {.index = 1, .eax = id_bits(cpu), .ebx = cpu.count, .ecx = CORES << 8 | 1},
        {.index = 2, .ecx = 2},
    };
    for (size_t i = 0; i < COUNT_OF(levels); i++, kept++) {
        entries[kept] = levels[i];
        entries[kept].function = LEAF_TOPOLOGY;
        entries[kept].flags = KVM_CPUID_FLAG_SIGNIFCANT_INDEX;
        entries[kept].edx = cpu.index;
    }
    return kept;
}
