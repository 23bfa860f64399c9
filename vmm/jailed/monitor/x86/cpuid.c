#include "jailed/monitor/x86/cpuid.h"

#include "jailed/monitor/x86/features.h"

enum { ENTRIES_MAX = 256 };

#define LEAF_FEATURES 1U
#define LEAF_AMD_FEATURES 0x80000001U
#define EDX_MANY_THREADS (UINT32_C(1) << 28)

struct table {
    struct kvm_cpuid2 head;
    struct kvm_cpuid_entry2 entries[ENTRIES_MAX + FEATURES_ADDED_MAX];
};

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

/* What its guests are shown, and what this host could show one. A guest of Cordon 0.1 was shown
 * more. */
static uint32_t own_identity[COUNT_OF(identity)], offered[COUNT_OF(identity)];

static void note_identity(const struct table *table, uint32_t *noted)
{
    for (const struct kvm_cpuid_entry2 *entry = table->entries;
         entry < table->entries + table->head.nent; entry++) {
        const uint32_t words[] = {entry->eax, entry->ebx, entry->ecx, entry->edx};
        for (size_t i = 0; i < COUNT_OF(identity); i++)
            if (identity[i].leaf == entry->function && identity[i].index == entry->index)
                noted[i] = words[identity[i].word] & identity[i].mask;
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
        uint32_t lacking = saved & ~(own_identity[i] | offered[i]);
        if (lacking)
            return fail(error,
                        "it was saved on another CPU, with features that this one lacks (%#x in "
                        "CPUID leaf %#x)" ON_ITS_OWN_CPU,
                        lacking, identity[i].leaf);
    }
    return true;
}

bool cpuid_apply(const struct vm *vm, int vcpu, uint32_t index, uint32_t count, struct error *error)
{
    struct table table = {.head.nent = ENTRIES_MAX};
    if (!KVM_CALL(vm->kvm, KVM_GET_SUPPORTED_CPUID, &table, error))
        return false;
    note_identity(&table, offered);
    table.head.nent = features_choose(table.entries, table.head.nent,
                                      (struct cpu_shape){index, count, vm->has_baseline_cpu});
    note_identity(&table, own_identity);
    /* Else KVM would serve the paravirtual features that it was told to hide. */
    struct kvm_enable_cap enforcement = {.cap = KVM_CAP_ENFORCE_PV_FEATURE_CPUID, .args = {true}};
    return KVM_CALL(vcpu, KVM_SET_CPUID2, &table, error) &&
           KVM_CALL(vcpu, KVM_ENABLE_CAP, &enforcement, error);
}
