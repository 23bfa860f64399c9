#include "jailed/monitor/arm64/registers.h"

#include <inttypes.h>
#include <string.h>

#include "jailed/monitor/arm64/layout.h"

#define CORE_REGISTER(field) \
    (KVM_REG_ARM64 | KVM_REG_SIZE_U64 | KVM_REG_ARM_CORE | KVM_REG_ARM_CORE_REG(regs.field))
#define MIDR ARM64_SYS_REG(3, 0, 0, 0, 0)

/* Linux 6.12 lists fewer than 400. This many fit in a saved machine of the most vCPUs. */
enum { REGISTERS_MAX = 640, REGISTER_SIZE_MAX = 16 };
_Static_assert(MACHINE_CPUS_MAX *REGISTERS_MAX *(sizeof(uint64_t) + REGISTER_SIZE_MAX) <
                   FROZEN_STATE_SIZE - 32 * 1024,
               "the interrupt controller and the devices have room too");

/* It is the same for every vCPU. */
static struct {
    uint64_t count;
    uint64_t ids[REGISTERS_MAX];
} listed;

static size_t size_of(uint64_t id)
{
    return (size_t)1 << ((id & KVM_REG_SIZE_MASK) >> KVM_REG_SIZE_SHIFT);
}

static bool transfer(int vcpu, unsigned long request, uint64_t id, void *value)
{
    return ioctl(vcpu, request, &(struct kvm_one_reg){id, (uintptr_t)value}) == 0;
}

/* The entry point is known only after the seal, so the first CPU starts at a jump to it. */
static bool prepare_first(int vcpu, struct error *error)
{
    listed.count = REGISTERS_MAX;
    if (!KVM_CALL(vcpu, KVM_GET_REG_LIST, &listed, error))
        return false;
    for (size_t i = 0; i < listed.count; i++)
        INVARIANT(size_of(listed.ids[i]) <= REGISTER_SIZE_MAX);
    return (transfer(vcpu, KVM_SET_ONE_REG, CORE_REGISTER(pc), &(uint64_t){TRAMPOLINE_AT}) &&
            transfer(vcpu, KVM_SET_ONE_REG, CORE_REGISTER(regs[0]), &(uint64_t){DEVICE_TREE_AT})) ||
           fail_errno(error, "KVM refused the first vCPU's registers");
}

bool registers_prepare(const struct vm *vm, int vcpu, bool is_first, struct error *error)
{
    struct kvm_vcpu_init init;
    if (!KVM_CALL(vm->fd, KVM_ARM_PREFERRED_TARGET, &init, error))
        return false;
    init.features[0] = 1U << KVM_ARM_VCPU_PSCI_0_2 | (is_first ? 0 : 1U << KVM_ARM_VCPU_POWER_OFF);
    return KVM_CALL(vcpu, KVM_ARM_VCPU_INIT, &init, error) &&
           (!is_first || prepare_first(vcpu, error));
}

uint32_t registers_model(int vcpu)
{
    uint64_t value = 0;
    transfer(vcpu, KVM_GET_ONE_REG, MIDR, &value);
    return (uint32_t)value;
}

bool registers_save(int vcpu, struct buffer *state, struct error *error)
{
    struct kvm_mp_state power;
    if (!KVM_CALL(vcpu, KVM_GET_MP_STATE, &power, error))
        return false;
    buffer_put_u32(state, power.mp_state);
    buffer_put_u32(state, (uint32_t)listed.count);
    for (const uint64_t *id = listed.ids; id < listed.ids + listed.count; id++) {
        uint8_t value[REGISTER_SIZE_MAX];
        if (!transfer(vcpu, KVM_GET_ONE_REG, *id, value))
            return fail_errno(error, "KVM refused to save the register %#" PRIx64, *id);
        buffer_put_u64(state, *id);
        buffer_add(state, value, size_of(*id));
    }
    return true;
}

/* On the kernel that saved it, a register is where it was in the list. */
static bool is_listed(uint64_t id, size_t likely)
{
    for (size_t i = 0; i < listed.count; i++)
        if (listed.ids[(likely + i) % listed.count] == id)
            return true;
    return false;
}

/* One that this host's kernel does not know is no loss if it was 0. KVM itself refuses an identity
 * that promises a feature which this CPU lacks. */
static bool restore_register(int vcpu, struct cursor *state, size_t position, struct error *error)
{
    static const uint8_t zero[REGISTER_SIZE_MAX];
    uint8_t value[REGISTER_SIZE_MAX] = {0};
    uint64_t id = cursor_u64(state);
    if (size_of(id) > sizeof value || !cursor_copy(state, value, size_of(id)))
        return fail(error, "the saved machine is damaged: it lacks a register");
    if (!is_listed(id, position))
        return memcmp(value, zero, sizeof zero) == 0 ||
               fail(error,
                    "the saved machine sets the register %#" PRIx64
                    ", which this host's vCPUs do not have" ON_ITS_OWN_CPU,
                    id);
    return transfer(vcpu, KVM_SET_ONE_REG, id, value) ||
           fail(error, "KVM refused the saved machine's register %#" PRIx64 ON_ITS_OWN_CPU, id);
}

bool registers_restore(int vcpu, struct cursor *state, struct error *error)
{
    struct kvm_mp_state power = {cursor_u32(state)};
    uint32_t count = cursor_u32(state);
    if (count == 0 || count > REGISTERS_MAX || ioctl(vcpu, KVM_SET_MP_STATE, &power) < 0)
        return fail(error, "the saved machine is damaged: a CPU's state is malformed");
    for (uint32_t i = 0; i < count; i++)
        if (!restore_register(vcpu, state, i, error))
            return false;
    return true;
}
