/* A saved machine: what it was saved on, each vCPU, and the interrupt controller. The counter is
 * one of the registers, so for the guest no time has passed. Its agent steps the wall clock. */
#include "jailed/monitor/arch.h"
#include "jailed/monitor/arm64/gic.h"
#include "jailed/monitor/arm64/registers.h"

/* "arm6". An x86-64 machine's state begins with letters of its CPU's maker. */
enum { MARK = 0x366d7261 };

/* KVM cannot give a guest any other than the host's. */
static uint32_t counter_rate(void)
{
    uint64_t hertz;
    __asm__("mrs %0, cntfrq_el0" : "=r"(hertz));
    return (uint32_t)hertz;
}

bool arch_save(const struct vm *vm, struct buffer *state, struct error *error)
{
    buffer_put_u32(state, MARK);
    buffer_put_u32(state, registers_model(vm->vcpus[0]));
    buffer_put_u32(state, counter_rate());
    buffer_put_u32(state, vm->vcpu_count);
    for (uint32_t i = 0; i < vm->vcpu_count; i++)
        if (!registers_save(vm->vcpus[i], state, error))
            return false;
    return gic_save(vm, state, error);
}

static bool check_origin(const struct vm *vm, struct cursor *state, struct error *error)
{
    if (cursor_u32(state) != MARK)
        return fail(error, "it was saved on another CPU, which was not arm64" ON_ITS_OWN_CPU);
    if (cursor_u32(state) != registers_model(vm->vcpus[0]))
        return fail(error, "it was saved on another model of CPU" ON_ITS_OWN_CPU);
    uint32_t hertz = cursor_u32(state);
    if (hertz != counter_rate())
        return fail(error, "it was saved on a CPU whose clock runs at %u Hz, not %u" ON_ITS_OWN_CPU,
                    hertz, counter_rate());
    return cursor_u32(state) == vm->vcpu_count ||
           fail(error, "the saved machine is damaged: its CPUs are not this machine's");
}

bool arch_restore(const struct vm *vm, struct cursor *state, struct error *error)
{
    if (!check_origin(vm, state, error))
        return false;
    for (uint32_t i = 0; i < vm->vcpu_count; i++)
        if (!registers_restore(vm->vcpus[i], state, error))
            return false;
    return gic_restore(vm, state, error);
}
