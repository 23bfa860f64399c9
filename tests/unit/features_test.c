/* The leaves are those that the Firecracker project recorded in guests on AWS's servers. Only the
 * ones with features are here. Tiles, shadow stacks and AVX10 are offered among them. */
#ifdef __x86_64__
#include "jailed/monitor/x86/features.h"

#include "support.h"

enum { ROOM = 64 };

struct recorded {
    uint32_t function, index, eax, ebx, ecx, edx;
};

/* clang-format off */
#define INTEL_STATES \
    {0xd, 2, 0x100, 0x240}, {0xd, 5, 0x40, 0x440}, {0xd, 6, 0x200, 0x480}, {0xd, 7, 0x400, 0x680}, {0xd, 9, 0x8, 0xa80}
#define TILES \
    {0xd, 17, 0x40, 0xac0, 0x2}, {0xd, 18, 0x2000, 0xb00, 0x6}, {0x1d, 0, 0x1}, {0x1d, 1, 0x4002000, 0x80040, 0x10}, {0x1e, 0, 0, 0x4010}
#define SHADOW_STACKS {0xd, 11, 0x10, 0, 0x1}, {0xd, 12, 0x18, 0, 0x1}
#define ENDING(ecx, edx) {0x40000001, 0, 0x1007efb}, {0x80000001, 0, 0, 0, ecx, edx}, {0}

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
static const struct recorded cascade_lake[] = {
    {1, 0, 0x50657, 0x10800, 0xf7fa3203, 0xf8bfbff}, {7, 0, 0, 0xd19f67eb, 0x80c, 0xac000400},
    {0xd, 0, 0x2ff, 0x240, 0xa88}, {0xd, 1, 0xf, 0x240}, {0xd, 3, 0x40, 0x3c0}, {0xd, 4, 0x40, 0x400}, INTEL_STATES,
    {0x80000008, 0, 0x302e, 0x100d000}, ENDING(0x121, 0x2c100800)};
static const struct recorded sapphire_rapids[] = {
    {1, 0, 0x806f8, 0x10800, 0xf7fa3203, 0xf8bfbff}, {7, 0, 2, 0xf1bf27eb, 0x1b415f4e, 0xafc14410}, {7, 1, 0x30}, {7, 2, 0, 0, 0, 0x17},
    {0xd, 0, 0x602e7, 0x240, 0x2b00}, {0xd, 1, 0x1f, 0x240}, INTEL_STATES, TILES,
    {0x80000008, 0, 0x392e, 0x100d200}, ENDING(0x121, 0x2c100800)};
static const struct recorded granite_rapids[] = {
    {1, 0, 0xa06d1, 0x10800, 0xf7fa3207, 0xfabfbff}, {7, 0, 2, 0xf1bf27eb, 0x1b415fce, 0xbfd14410}, {7, 1, 0x201c30, 0, 0, 0x84000},
    {7, 2, 0, 0, 0, 0x3f}, {0xd, 0, 0x602e7, 0x240, 0x2b00}, {0xd, 1, 0x1f, 0x240, 0x1800}, INTEL_STATES, SHADOW_STACKS, TILES,
    {0x24, 0, 0, 0x70001}, {0x80000008, 0, 0x343934, 0x4100d200}, ENDING(0x121, 0x2c100800)};
static const struct recorded milan[] = {
    {1, 0, 0xa00f11, 0x10800, 0xf7fa3203, 0x78bfbff}, {7, 0, 0, 0x219c05ab, 0x40060c, 0x8c000000},
    {0xd, 0, 0x207, 0x240, 0x988}, {0xd, 1, 0xf, 0x240}, {0xd, 2, 0x100, 0x240}, {0xd, 9, 0x8, 0x980},
    {0x80000008, 0, 0x3030, 0x1302d205, 0x7000}, {0x80000021, 0, 0x265}, ENDING(0xc003f3, 0x2fd3fbff)};
static const struct recorded genoa[] = {
    {1, 0, 0xa10f11, 0x10800, 0xf7fa3203, 0x78bfbff}, {7, 0, 1, 0xf1bf07ab, 0x415fce, 0x9c000010}, {7, 1, 0x20},
    {0xd, 0, 0x2e7, 0x240, 0x988}, {0xd, 1, 0xf, 0x240, 0x1800}, {0xd, 2, 0x100, 0x240}, {0xd, 5, 0x40, 0x340}, {0xd, 6, 0x200, 0x380},
    {0xd, 7, 0x400, 0x580}, {0xd, 9, 0x8, 0x980}, SHADOW_STACKS, {0x80000008, 0, 0x343934, 0x530ad205, 0x7000},
    {0x80000021, 0, 0x18000367, 0, 0x6}, {0x80000022, 0, 0x1, 0x6}, ENDING(0xc003f3, 0x2fd3fbff)};
/* clang-format on */

static const struct recorded *const servers[] = {cascade_lake, sapphire_rapids, granite_rapids,
                                                 milan, genoa};

/* Zeros for one that is not there, as a guest would read. */
static struct kvm_cpuid_entry2 seen(const struct recorded *offered, bool is_baseline,
                                    uint32_t function, uint32_t index)
{
    struct kvm_cpuid_entry2 entries[ROOM];
    uint32_t count = 0;
    for (const struct recorded *one = offered; one->function; one++)
        entries[count++] = (struct kvm_cpuid_entry2){one->function, one->index, 0,       one->eax,
                                                     one->ebx,      one->ecx,   one->edx};
    count = features_choose(entries, count, (struct cpu_shape){0, 2, is_baseline});
    for (uint32_t i = 0; i < count; i++)
        if (entries[i].function == function && entries[i].index == index)
            return entries[i];
    return (struct kvm_cpuid_entry2){0};
}

Test(features, no_server_shows_tiles_or_shadow_stacks_and_each_keeps_its_vectors)
{
    enum { KVM_STATE_SIZE = 4096 };
    for (size_t i = 0; i < COUNT_OF(servers); i++) {
        struct kvm_cpuid_entry2 extended = seen(servers[i], false, 7, 0),
                                state = seen(servers[i], false, 0xd, 0);
        cr_assert(!(extended.edx & (1 << 20 | 1 << 22 | 1 << 24 | 1 << 25)) &&
                  !(extended.ecx & 1 << 7));
        cr_assert(!(seen(servers[i], false, 7, 1).eax & 1 << 21) &&
                  !seen(servers[i], false, 0x1d, 0).eax);
        cr_assert(!(state.eax >> 10) && !seen(servers[i], false, 0xd, 18).eax &&
                  !seen(servers[i], false, 0xd, 1).ecx);
        cr_assert(state.ecx == seen(servers[i], false, 0xd, 9).ebx + 8 &&
                  state.ecx <= KVM_STATE_SIZE);
        cr_assert(extended.ebx == servers[i][1].ebx &&
                  seen(servers[i], false, 1, 0).ecx == 0xf7fa3203);
        cr_assert(seen(servers[i], false, 1, 0).eax == servers[i][0].eax);
    }
}

Test(features, what_is_not_listed_is_not_shown)
{
    static const uint32_t hidden[] = {5,    0xa,        0x12,       0x14,       0x1f,
                                      0x23, 0x40000010, 0x8000000a, 0x8000001f, 0x80000022};
    for (size_t i = 0; i < COUNT_OF(hidden); i++)
        cr_assert(
            !seen((struct recorded[]){{hidden[i], 0, 1, 1, 1, 1}, {0}}, false, hidden[i], 0).eax);
    const struct recorded all[] = {{1, 0, 0, 0, ~0U},
                                   {7, 1, ~0U, ~0U, ~0U},
                                   {0x40000001, 0, ~0U},
                                   {0x80000001, 0, 0, 0, ~0U},
                                   {0}};
    enum {
        VMX = 1 << 5,
        COUNTERS = 1 << 15,
        SVM = 1 << 2,
        AMD_COUNTERS = 1 << 23,
        ASYNC_FAULTS = 1 << 4
    };
    cr_assert(!(seen(all, false, 1, 0).ecx & (VMX | COUNTERS)) &&
              !(seen(all, false, 0x80000001, 0).ecx & (SVM | AMD_COUNTERS)));
    cr_assert(!seen(all, false, 7, 1).ebx && !(seen(all, false, 0x40000001, 0).eax & ASYNC_FAULTS));
}

Test(features, the_baseline_is_the_same_on_all_of_a_vendors_servers)
{
    static const uint32_t places[][2] = {{1, 0},          {7, 0},          {7, 1},         {7, 2},
                                         {0xd, 0},        {0xd, 1},        {0xd, 2},       {0xd, 9},
                                         {0x80000001, 0}, {0x80000008, 0}, {0x80000021, 0}};
    const struct recorded *const pairs[][2] = {
        {cascade_lake, sapphire_rapids}, {cascade_lake, granite_rapids}, {milan, genoa}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        for (size_t k = 0; k < COUNT_OF(places); k++) {
            struct kvm_cpuid_entry2 one = seen(pairs[i][0], true, places[k][0], places[k][1]);
            struct kvm_cpuid_entry2 other = seen(pairs[i][1], true, places[k][0], places[k][1]);
            cr_assert(memcmp(&one.eax, &other.eax, 4 * sizeof one.eax) == 0, "%zu: %#x", i,
                      places[k][0]);
        }
    cr_assert(seen(genoa, true, 7, 0).ebx & 1 << 5 &&
              seen(genoa, true, 1, 0).eax != seen(cascade_lake, true, 1, 0).eax);
}
#endif
