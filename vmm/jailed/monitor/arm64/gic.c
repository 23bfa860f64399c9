#include "jailed/monitor/arm64/gic.h"

#include "jailed/monitor/arm64/layout.h"

#define GROUP(name) KVM_DEV_ARM_VGIC_GRP_##name

static int gic = -1;

static bool set_up(uint32_t group, uint64_t attribute, const void *value, struct error *error)
{
    struct kvm_device_attr setting = {.group = group, .attr = attribute, .addr = (uintptr_t)value};
    return KVM_CALL(gic, KVM_SET_DEVICE_ATTR, &setting, error);
}

bool gic_create(const struct vm *vm, struct error *error)
{
    struct kvm_create_device device = {.type = KVM_DEV_TYPE_ARM_VGIC_V3};
    if (ioctl(vm->fd, KVM_CREATE_DEVICE, &device) < 0) {
        error_set_errno(error, "this host's KVM cannot give a guest a GICv3");
        return fail_remedy(error, "use a host whose interrupt controller is of version 3 or later");
    }
    gic = (int)device.fd;
    return set_up(GROUP(ADDR), KVM_VGIC_V3_ADDR_TYPE_DIST, &(uint64_t){DISTRIBUTOR_AT}, error) &&
           set_up(GROUP(ADDR), KVM_VGIC_V3_ADDR_TYPE_REDIST, &(uint64_t){REDISTRIBUTORS_AT},
                  error) &&
           set_up(GROUP(NR_IRQS), 0, &(uint32_t){PRIVATE_INTERRUPTS + SHARED_INTERRUPTS}, error) &&
           set_up(GROUP(CTRL), KVM_DEV_ARM_VGIC_CTRL_INIT, NULL, error);
}

/* Registers that follow one another. */
struct bank {
    uint32_t group;
    uint32_t first;
    uint32_t count;
    uint32_t clearing; /* if a write only sets bits: the distance to what clears them */
};

enum {
    CONTROL = 0x0,
    IDENTITY = 0x8,
    STATUS = 0x10,
    GROUPS = 0x80,
    ENABLED = 0x100,
    PENDING = 0x200,
    ACTIVE = 0x300,
    PRIORITIES = 0x400,
    TRIGGERS = 0xc00,
    ROUTES = 0x6000,
    TO_CLEAR = 0x80,
    PRIVATE_FRAME = 0x10000,
};

/* A field of so many bits for each interrupt. */
#define SHARED(offset, bits) \
    GROUP(DIST_REGS), (offset) + PRIVATE_INTERRUPTS *(bits) / 8, SHARED_INTERRUPTS *(bits) / 32
#define PRIVATE(offset, bits) \
    GROUP(REDIST_REGS), PRIVATE_FRAME + (offset), PRIVATE_INTERRUPTS *(bits) / 32
/* ICC_*_EL1, by CRn, CRm and op2. */
#define INTERFACE(n, m, op2) GROUP(CPU_SYSREGS), 3 << 14 | (n) << 7 | (m) << 3 | (op2), 1

/* In the order of restoring. KVM wants the identity first, and whether an interrupt is an edge
 * before whether it is pending. Only the timer's lines are levels, and KVM drives those anew. */
static const struct bank shared_banks[] = {
    {GROUP(DIST_REGS), IDENTITY, 1, 0},
    {GROUP(DIST_REGS), CONTROL, 1, 0},
    {GROUP(DIST_REGS), STATUS, 1, 0},
    {SHARED(GROUPS, 1), 0},
    {SHARED(ROUTES, 64), 0},
    {SHARED(TRIGGERS, 2), 0},
    {SHARED(PRIORITIES, 8), 0},
    {SHARED(ENABLED, 1), TO_CLEAR},
    {SHARED(PENDING, 1), 0},
    {SHARED(ACTIVE, 1), TO_CLEAR},
    {0},
};

static const struct bank private_banks[] = {
    {GROUP(REDIST_REGS), STATUS, 1, 0},
    {PRIVATE(GROUPS, 1), 0},
    {PRIVATE(TRIGGERS, 2), 0},
    {PRIVATE(PRIORITIES, 8), 0},
    {PRIVATE(ENABLED, 1), TO_CLEAR},
    {PRIVATE(PENDING, 1), 0},
    {PRIVATE(ACTIVE, 1), TO_CLEAR},
    {INTERFACE(12, 12, 5), 0}, /* SRE */
    {INTERFACE(12, 12, 4), 0}, /* CTLR, which says how many priorities there are */
    {INTERFACE(12, 12, 6), 0}, /* IGRPEN0 */
    {INTERFACE(12, 12, 7), 0}, /* IGRPEN1 */
    {INTERFACE(4, 6, 0), 0},   /* PMR */
    {INTERFACE(12, 8, 3), 0},  /* BPR0 */
    {INTERFACE(12, 12, 3), 0}, /* BPR1 */
    {INTERFACE(12, 8, 4), 0},  /* AP0R0 */
    {INTERFACE(12, 9, 0), 0},  /* AP1R0 */
    {0},
};

/* AP0R1 to AP0R3, and AP1R1 to AP1R3. A CPU with 32 priorities has none of them. */
static const struct bank optional_banks[] = {
    {INTERFACE(12, 8, 5), 0},
    {INTERFACE(12, 8, 6), 0},
    {INTERFACE(12, 8, 7), 0},
    {INTERFACE(12, 9, 1), 0},
    {INTERFACE(12, 9, 2), 0},
    {INTERFACE(12, 9, 3), 0},
    {0},
};

/* KVM moves 8 bytes for the CPU interface and 4 for the rest, of which those are the first. */
static bool transfer(unsigned long request, const struct bank *bank, uint32_t cpu, uint32_t offset,
                     uint64_t *value)
{
    struct kvm_device_attr access = {
        .group = bank->group,
        .attr =
            (uint64_t)affinity_of(cpu) << KVM_DEV_ARM_VGIC_V3_MPIDR_SHIFT | (bank->first + offset),
        .addr = (uintptr_t)value,
    };
    return ioctl(gic, request, &access) == 0;
}

/* An optional register that this host lacks is saved as 0, and such a 0 is not restored. */
static bool save_banks(const struct bank *banks, uint32_t cpu, struct buffer *state)
{
    for (const struct bank *bank = banks; bank->count; bank++) {
        for (uint32_t i = 0; i < bank->count; i++) {
            uint64_t value = 0;
            if (!transfer(KVM_GET_DEVICE_ATTR, bank, cpu, 4 * i, &value) && banks != optional_banks)
                return false;
            buffer_put_u32(state, (uint32_t)value);
        }
    }
    return true;
}

static bool restore_banks(const struct bank *banks, uint32_t cpu, struct cursor *state)
{
    for (const struct bank *bank = banks; bank->count; bank++) {
        for (uint32_t i = 0; i < bank->count; i++) {
            uint64_t value = cursor_u32(state), others = ~value;
            if (banks == optional_banks && !value)
                continue;
            if ((bank->clearing &&
                 !transfer(KVM_SET_DEVICE_ATTR, bank, cpu, 4 * i + bank->clearing, &others)) ||
                !transfer(KVM_SET_DEVICE_ATTR, bank, cpu, 4 * i, &value))
                return false;
        }
    }
    return true;
}

bool gic_save(const struct vm *vm, struct buffer *state, struct error *error)
{
    bool saved = save_banks(shared_banks, 0, state);
    for (uint32_t cpu = 0; saved && cpu < vm->vcpu_count; cpu++)
        saved = save_banks(private_banks, cpu, state) && save_banks(optional_banks, cpu, state);
    return saved || fail_errno(error, "KVM refused to save the interrupt controller");
}

bool gic_restore(const struct vm *vm, struct cursor *state, struct error *error)
{
    bool restored = restore_banks(shared_banks, 0, state);
    for (uint32_t cpu = 0; restored && cpu < vm->vcpu_count; cpu++)
        restored =
            restore_banks(private_banks, cpu, state) && restore_banks(optional_banks, cpu, state);
    if (state->failed)
        return fail(error, "the saved machine is damaged: it lacks its interrupt controller");
    return restored ||
           fail_errno(error, "the saved machine is damaged: KVM refused its interrupt controller");
}
