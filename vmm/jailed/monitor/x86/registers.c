/* A vCPU's first state. The first starts in 64-bit mode at a fixed trampoline, so that all its
 * registers can be set before the jail is sealed and the kernel's file is read. The others wait
 * in KVM for the guest to start them. */
#include <asm/processor-flags.h>

#include "jailed/monitor/arch.h"
#include "jailed/monitor/x86/cpuid.h"
#include "jailed/monitor/x86/layout.h"

enum {
    EFER_LONG_MODE = 1 << 8 | 1 << 10,
    MSR_MISC_ENABLE = 0x1a0,
    MISC_FAST_STRINGS = 1,
    MSR_MTRR_DEFAULT = 0x2ff,
    MTRR_ON_WRITE_BACK = 1 << 11 | 6,
    SEGMENT_CODE = 0xb,
    SEGMENT_DATA = 0x3,
};

/* What firmware would have set. */
static bool set_model_registers(int vcpu, struct error *error)
{
    struct {
        struct kvm_msrs head;
        struct kvm_msr_entry entries[2];
    } registers = {
        .head.nmsrs = 2,
        .entries = {{.index = MSR_MISC_ENABLE, .data = MISC_FAST_STRINGS},
                    {.index = MSR_MTRR_DEFAULT, .data = MTRR_ON_WRITE_BACK}},
    };
    return ioctl(vcpu, KVM_SET_MSRS, &registers) == (int)registers.head.nmsrs ||
           fail(error, "KVM refused KVM_SET_MSRS");
}

static bool enter_long_mode(int vcpu, struct error *error)
{
    struct kvm_sregs special;
    if (!KVM_CALL(vcpu, KVM_GET_SREGS, &special, error))
        return false;
    special.cs = (struct kvm_segment){.limit = UINT32_MAX,
                                      .selector = CODE_SELECTOR,
                                      .type = SEGMENT_CODE,
                                      .present = 1,
                                      .s = 1,
                                      .l = 1,
                                      .g = 1};
    special.ds = special.es = special.fs = special.gs = special.ss =
        (struct kvm_segment){.limit = UINT32_MAX,
                             .selector = DATA_SELECTOR,
                             .type = SEGMENT_DATA,
                             .present = 1,
                             .s = 1,
                             .db = 1,
                             .g = 1};
    special.gdt = (struct kvm_dtable){.base = GDT_AT, .limit = GDT_ENTRIES * sizeof(uint64_t) - 1};
    special.idt = (struct kvm_dtable){0};
    special.cr0 = X86_CR0_PE | X86_CR0_ET | X86_CR0_NE | X86_CR0_PG;
    special.cr3 = PAGE_TABLES_AT;
    special.cr4 = X86_CR4_PAE;
    special.efer = EFER_LONG_MODE;
    struct kvm_regs general = {.rip = TRAMPOLINE_AT,
                               .rsi = BOOT_PARAMS_AT,
                               .rsp = BOOT_PARAMS_AT,
                               .rflags = X86_EFLAGS_FIXED};
    return KVM_CALL(vcpu, KVM_SET_SREGS, &special, error) &&
           KVM_CALL(vcpu, KVM_SET_REGS, &general, error);
}

bool arch_prepare_vcpu(const struct vm *vm, int vcpu, uint32_t index, uint32_t count,
                       struct error *error)
{
    return cpuid_apply(vm, vcpu, index, count, error) && set_model_registers(vcpu, error) &&
           (index > 0 || enter_long_mode(vcpu, error));
}
