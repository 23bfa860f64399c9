#include <string.h>

#include "lib/base/error.h"
#include "lib/base/heap.h"
#include "rig.h"

enum { SIZE = 8, LOW = 0x1000, HIGH_AT = 0x100000, HIGH = 0x800 };

/* Two regions with a gap between them, each in an allocation of its exact size. */
static struct guest_memory memory;
static struct queue queue;
static struct vring ring;
static struct chain chain;

static void reset_queue(void)
{
    queue = (struct queue){.size = SIZE, .available_at = {0x100}, .used_at = {0x200}};
    memset(memory.regions[0].host, 0, 0x300);
    if (queue_enable(&queue, SIZE, &memory))
        cr_assert_fail("the queue was refused");
}

static void make_queue(void)
{
    uint8_t *low = heap_zeroed(LOW);
    memory = (struct guest_memory){{{{0}, LOW, low, GUEST_READ | GUEST_WRITE, NULL},
                                    {{HIGH_AT}, HIGH, heap_zeroed(HIGH), GUEST_READ, NULL}},
                                   2,
                                   4096};
    ring = (struct vring){SIZE, (void *)low, (void *)(low + 0x100), (void *)(low + 0x200)};
    reset_queue();
}

TestSuite(queue, .init = make_queue);

static const char *pop(uint16_t head)
{
    bool popped;
    ring.avail->ring[ring.avail->idx++ % SIZE] = head;
    return queue_pop(&queue, &chain, &popped);
}

/* The rules, written a second time, in arithmetic that cannot wrap. */
static bool chain_is_lawful(uint16_t index, size_t sizes[2])
{
    bool seen[SIZE] = {0}, writing = false;
    for (;; index = ring.desc[index].next) {
        if (index >= SIZE || seen[index])
            return false;
        const struct vring_desc *descriptor = &ring.desc[index];
        unsigned __int128 end = (unsigned __int128)descriptor->addr + descriptor->len;
        bool writable = descriptor->flags & VRING_DESC_F_WRITE;
        bool in_low = descriptor->addr < LOW && end <= LOW;
        bool in_high = descriptor->addr >= HIGH_AT && descriptor->addr < HIGH_AT + HIGH &&
                       end <= HIGH_AT + HIGH;
        if (descriptor->flags & VRING_DESC_F_INDIRECT || (writing && !writable) ||
            !(in_low || (in_high && !writable)))
            return false;
        seen[index] = true;
        writing = writable;
        sizes[writable] += descriptor->len;
        if (!(descriptor->flags & VRING_DESC_F_NEXT))
            return true;
    }
}

static struct vring_desc random_descriptor(void)
{
    static const uint64_t edges[] = {LOW, HIGH_AT, HIGH_AT + HIGH, 0, 1ULL << 32, 1ULL << 63};
    bool wild = random_below(6) == 0;
    return (struct vring_desc){
        .addr = wild ? edges[random_below(COUNT_OF(edges))] + random_below(33) - 16
                     : 0x400 + random_below(0x800),
        .len =
            random_below(20) ? (uint32_t)random_below(20) : UINT32_MAX - (uint32_t)random_below(20),
        .flags = (uint16_t)(random_below(4) | (random_below(30) ? 0 : random_below(65536))),
        .next = (uint16_t)random_below(random_below(20) ? SIZE : 65536),
    };
}

Test(queue, accepts_exactly_the_lawful_chains_and_maps_only_guest_memory)
{
    int lawful_count = 0;
    for (int round = 0; round < 200000; round++) {
        reset_queue();
        for (int i = 0; i < SIZE; i++)
            ring.desc[i] = random_descriptor();
        uint16_t head = (uint16_t)random_below(SIZE + 1);
        size_t sizes[2] = {0};
        uint8_t bytes[20 * SIZE];
        bool lawful = chain_is_lawful(head, sizes);
        const char *broken = pop(head);
        if (lawful != !broken ||
            (lawful &&
             !(chain.readable.size == sizes[0] && chain.writable.size == sizes[1] &&
               span_read(&chain.readable, bytes, sizes[0]) &&
               span_write(&chain.writable, bytes, sizes[1]) && !span_skip(&chain.readable, 1))))
            cr_assert_fail("round %d: %s", round, broken ?: "accepted");
        lawful_count += lawful;
    }
    cr_assert(lawful_count > 50000 && lawful_count < 150000);
}

Test(queue, a_head_cannot_be_in_flight_twice)
{
    cr_assert(!pop(3));
    queue_push(&queue, &chain, 0);
    cr_assert(!pop(3));
    const char *broken = pop(3);
    assert_contains(broken, "again while in flight");
}

Test(queue, the_available_index_cannot_run_ahead)
{
    ring.avail->idx = SIZE;
    const char *broken = pop(0);
    assert_contains(broken, "ran ahead");
}

Test(queue, a_chain_is_a_copy_that_the_guest_cannot_change)
{
    ring.desc[0] = (struct vring_desc){.addr = 0x400, .len = 4};
    cr_assert(!pop(0));
    ring.desc[0] = (struct vring_desc){.addr = HIGH_AT, .len = UINT32_MAX};
    cr_assert(chain.readable.size == 4 &&
              chain.readable.parts[0].iov_base == memory.regions[0].host + 0x400);
}

Test(queue, indexes_wrap_at_16_bits)
{
    for (uint32_t i = 0; i < 70000; i++) {
        if (pop(i % SIZE) || chain.head != i % SIZE)
            cr_assert_fail("chain %u", i);
        queue_push(&queue, &chain, i);
    }
    cr_assert(ring.used->idx == 70000 - 65536 && ring.used->ring[69999 % SIZE].len == 69999);
}

Test(queue, refuses_rings_that_are_misshapen_or_out_of_place)
{
    const struct queue bad[] = {
        {.size = 0},
        {.size = 6},
        {.size = 2 * SIZE},
        {.size = 0x10000 + SIZE},
        {.size = SIZE, .descriptors_at = {8}},
        {.size = SIZE, .available_at = {1}},
        {.size = SIZE, .used_at = {2}},
        {.size = SIZE, .descriptors_at = {LOW - 112}},
        {.size = SIZE, .available_at = {LOW - 18}},
        {.size = SIZE, .used_at = {LOW - 64}},
        {.size = SIZE, .used_at = {HIGH_AT}},
        {.size = SIZE, .descriptors_at = {UINT64_MAX - 15}},
    };
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        queue = bad[i];
        cr_assert(queue_enable(&queue, SIZE, &memory) && !queue.ready, "ring %zu", i);
    }
}
