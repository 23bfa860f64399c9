/* The state of the vCPUs, the interrupt controllers and the clock. Each part is one of KVM's own
 * structures, whose layout the kernel keeps, after its length. */
#include <asm/kvm_para.h>
#include <stdlib.h>
#include <string.h>

#include "jailed/monitor/arch.h"
#include "jailed/monitor/x86/cpuid.h"

enum { MSR_TSC = 0x10, MSR_TSC_DEADLINE = 0x6e0 };

/* All that a guest with our CPUID can have changed. A saved machine can set no other. */
static const uint32_t model_registers[] = {
    MSR_TSC, /* before its deadline */
    0x3b,    /* TSC adjustment */
    0x48,
    0x122,
    0xc001011f, /* speculation controls */
    0x174,
    0x175,
    0x176, /* sysenter */
    0xc0000081,
    0xc0000082,
    0xc0000083,
    0xc0000084,
    0xc0000102, /* syscall, swapgs */
    0xc0000103, /* rdtscp's number */
    0x277,
    0x2ff, /* memory types */
    0x1c4,
    0x1c5,
    0xda0, /* extended state */
    0x3a,
    0xe1,
    0x140,
    0x1a0,
    0xc0010015, /* switches for features */
    MSR_KVM_SYSTEM_TIME_NEW,
    MSR_KVM_PV_EOI_EN,
    MSR_TSC_DEADLINE,
};

struct msr_list {
    struct kvm_msrs head;
    struct kvm_msr_entry entries[COUNT_OF(model_registers)];
};

struct part {
    const char *name;
    unsigned long get, set;
};

#define PART(name) \
    { \
#name, KVM_GET_##name, KVM_SET_##name \
    }

/* In an order that suits both ways. Reading the run state can change the rest; the special
 * registers place the LAPIC; setting the general registers clears the events. A fixed XSAVE area
 * is enough, since the monitor never asks for the features that enlarge it. */
static const struct part vcpu_parts[] = {
    PART(MP_STATE), PART(REGS),      PART(SREGS), PART(XSAVE),
    PART(XCRS),     PART(DEBUGREGS), PART(LAPIC), PART(VCPU_EVENTS),
};

static union {
    struct kvm_irqchip chip;
    struct kvm_clock_data clock;
    struct kvm_xcrs controls;
    uint8_t bytes[4096];
} scratch;

static bool save_part(int fd, const struct part *part, struct buffer *state, struct error *error)
{
    size_t size = _IOC_SIZE(part->set);
    INVARIANT(size <= sizeof scratch);
    if (ioctl(fd, part->get, &scratch) < 0)
        return fail_errno(error, "KVM refused to save %s", part->name);
    buffer_put_u32(state, (uint32_t)size);
    buffer_add(state, &scratch, size);
    return true;
}

static bool restore_part(int fd, const struct part *part, struct cursor *state, struct error *error)
{
    size_t size = _IOC_SIZE(part->set);
    if (cursor_u32(state) != size || !cursor_copy(state, &scratch, size))
        return fail(error, "the saved machine is damaged: it lacks %s", part->name);
    /* A host without XSAVE saves none, and refuses even none. */
    if (part->set == KVM_SET_XCRS && scratch.controls.nr_xcrs == 0)
        return true;
    return ioctl(fd, part->set, &scratch) == 0 ||
           fail_errno(error, "the saved machine is damaged: KVM refused its %s", part->name);
}

/* One that this host lacks is saved as 0, and a 0 is not restored. */
static void save_model_registers(int vcpu, struct buffer *state)
{
    uint64_t tsc = 0;
    buffer_put_u32(state, COUNT_OF(model_registers));
    for (size_t i = 0; i < COUNT_OF(model_registers); i++) {
        struct msr_list list = {.head.nmsrs = 1, .entries = {{.index = model_registers[i]}}};
        uint64_t value = ioctl(vcpu, KVM_GET_MSRS, &list) == 1 ? list.entries[0].data : 0;
        if (model_registers[i] == MSR_TSC)
            tsc = value;
        buffer_put_u32(state, model_registers[i]);
        /* A deadline that has just passed reads as none, while its interrupt may still be due. */
        buffer_put_u64(state, model_registers[i] == MSR_TSC_DEADLINE && !value ? tsc : value);
    }
}

static bool is_known(uint32_t index)
{
    for (size_t i = 0; i < COUNT_OF(model_registers); i++)
        if (model_registers[i] == index)
            return true;
    return false;
}

static bool restore_model_registers(int vcpu, struct cursor *state, struct error *error)
{
    struct msr_list list = {0};
    uint32_t count = cursor_u32(state);
    for (uint32_t i = 0; i < count; i++) {
        struct kvm_msr_entry entry = {.index = cursor_u32(state)};
        entry.data = cursor_u64(state);
        if (count > COUNT_OF(list.entries) || !is_known(entry.index))
            return fail(error, "the saved machine is damaged: it sets a register that it may not");
        if (entry.data)
            list.entries[list.head.nmsrs++] = entry;
    }
    return ioctl(vcpu, KVM_SET_MSRS, &list) == (int)list.head.nmsrs ||
           fail(error, "KVM refused the saved machine's model-specific registers" ON_ITS_OWN_CPU);
}

static const struct part interrupt_controller = PART(IRQCHIP);

bool arch_save(const struct vm *vm, struct buffer *state, struct error *error)
{
    cpuid_save(state);
    buffer_put_u32(state, vm->vcpu_count);
    buffer_put_u32(state, (uint32_t)ioctl(vm->vcpus[0], KVM_GET_TSC_KHZ, 0));
    for (uint32_t chip = 0; chip < KVM_NR_IRQCHIPS; chip++) {
        scratch.chip = (struct kvm_irqchip){.chip_id = chip};
        if (!save_part(vm->fd, &interrupt_controller, state, error))
            return false;
    }
    for (const int *vcpu = vm->vcpus; vcpu < vm->vcpus + vm->vcpu_count; vcpu++) {
        for (size_t i = 0; i < COUNT_OF(vcpu_parts); i++)
            if (!save_part(*vcpu, &vcpu_parts[i], state, error))
                return false;
        save_model_registers(*vcpu, state);
    }
    if (!KVM_CALL(vm->fd, KVM_GET_CLOCK, &scratch.clock, error))
        return false;
    buffer_put_u64(state, scratch.clock.clock);
    return true;
}

/* A host measures its own rate anew at each boot, so a small difference is no other CPU. */
static bool restore_tsc_rate(int vcpu, uint32_t kilohertz, struct error *error)
{
    long own = ioctl(vcpu, KVM_GET_TSC_KHZ, 0);
    return own == kilohertz || ioctl(vcpu, KVM_SET_TSC_KHZ, (unsigned long)kilohertz) == 0 ||
           labs(own - (long)kilohertz) < own / 50 ||
           fail(error, "it was saved on a CPU whose clock runs at %u kHz, not %ld" ON_ITS_OWN_CPU,
                kilohertz, own);
}

/* Before Linux 6.7, KVM takes a TSC that is within a second of the last one written for an attempt
 * to match that, and ignores it. A new vCPU's counts as written, so a young guest's would be lost.
 * After this the first vCPU's is far from the last, and the others' then match it. */
static void unsettle_tsc(int vcpu)
{
    struct msr_list far = {.head.nmsrs = 1,
                           .entries = {{.index = MSR_TSC, .data = UINT64_C(1) << 60}}};
    ioctl(vcpu, KVM_SET_MSRS, &far);
}

bool arch_restore(const struct vm *vm, struct cursor *state, struct error *error)
{
    if (!cpuid_check(state, error))
        return false;
    if (cursor_u32(state) != vm->vcpu_count)
        return fail(error, "the saved machine is damaged: its CPUs are not this machine's");
    uint32_t kilohertz = cursor_u32(state);
    for (uint32_t chip = 0; chip < KVM_NR_IRQCHIPS; chip++)
        if (!restore_part(vm->fd, &interrupt_controller, state, error))
            return false;
    for (const int *vcpu = vm->vcpus; vcpu < vm->vcpus + vm->vcpu_count; vcpu++) {
        if (!restore_tsc_rate(*vcpu, kilohertz, error))
            return false;
        if (vcpu == vm->vcpus)
            unsettle_tsc(*vcpu);
        for (size_t i = 0; i < COUNT_OF(vcpu_parts); i++)
            if (!restore_part(*vcpu, &vcpu_parts[i], state, error))
                return false;
        if (!restore_model_registers(*vcpu, state, error))
            return false;
    }
    /* For the guest no time has passed. Its agent steps the wall clock. */
    struct kvm_clock_data clock = {.clock = cursor_u64(state)};
    return KVM_CALL(vm->fd, KVM_SET_CLOCK, &clock, error);
}
