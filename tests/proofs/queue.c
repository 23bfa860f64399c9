/* For any guest memory and any state of a queue, taking a chain and returning it touches only guest
 * memory that allows it, yields only buffers there, and ends. The bounds are on the size of a
 * queue, which the test lowers in the header, and on that of the two regions, which lie at any
 * addresses. The guest does not write during the call. */
#include <assert.h>
#include <stdlib.h>

#include "jailed/monitor/virtio/queue.h"
#include "lib/base/error.h"

enum { REGION_BOUND = 72 };

uint64_t nondet_number(void);
#ifndef __CPROVER__
/* NOLINTBEGIN(bugprone-reserved-identifier) */
size_t __CPROVER_POINTER_OFFSET(const void *pointer);
bool __CPROVER_same_object(const void *one, const void *other);
/* NOLINTEND(bugprone-reserved-identifier) */
#endif

void invariant_broken(const char *condition, const char *file, int line)
{
    assert(false);
    abort();
}

static void check_span(const struct guest_memory *memory, const struct span *span, unsigned access)
{
    uint64_t index = nondet_number();
    if (index >= (uint64_t)span->count)
        return;
    struct iovec part = span->parts[index];
    bool is_inside = false;
    for (size_t i = 0; i < memory->region_count; i++) {
        const struct memory_region *region = &memory->regions[i];
        size_t offset = __CPROVER_POINTER_OFFSET(part.iov_base) - (REGION_BOUND - region->size);
        is_inside |= __CPROVER_same_object(part.iov_base, region->host) &&
                     region->access & access && offset <= region->size &&
                     part.iov_len <= region->size - offset;
    }
    assert(is_inside);
}

int main(void)
{
    /* What is not set has any value. Each region ends where its array does. */
    uint8_t first[REGION_BOUND], second[REGION_BOUND];
    struct guest_memory memory = {.region_count = 2};
    for (size_t i = 0; i < memory.region_count; i++) {
        uint64_t size = nondet_number() % (REGION_BOUND + 1);
        memory.regions[i] = (struct memory_region){{nondet_number()},
                                                   size,
                                                   (i ? second : first) + REGION_BOUND - size,
                                                   nondet_number() % 4};
    }
    struct queue queue;
    struct chain chain;
    bool popped;
    if (queue_enable(&queue, QUEUE_SIZE_MAX, &memory) || queue_pop(&queue, &chain, &popped) ||
        !popped)
        return 0;
    assert(chain.readable.count + chain.writable.count <= (int)queue.size);
    check_span(&memory, &chain.readable, GUEST_READ);
    check_span(&memory, &chain.writable, GUEST_WRITE);
    queue_push(&queue, &chain, 0);
    queue_take_interrupt(&queue);
    return 0;
}
