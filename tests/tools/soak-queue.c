/* Usage: soak-queue ROUNDS
 * Races a driver that turns interrupts back on against a device that returns a chain, and prints
 * how often neither saw the other: each such round is a guest that waits for ever. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "jailed/monitor/virtio/queue.h"
#include "lib/base/error.h"

enum { SIZE = 8, AVAILABLE_AT = 0x1000, USED_AT = 0x2000 };

_Alignas(4096) static uint8_t ram[0x3000];
static struct queue queue = {.size = SIZE, .available_at = {AVAILABLE_AT}, .used_at = {USED_AT}};
static long rounds;
_Alignas(64) static _Atomic long offered, taken, answered;
static bool interrupted;

static void await(_Atomic long *counter, long round)
{
    for (int spins = 0; *counter != round; spins++)
        if (spins > 10000)
            sched_yield();
}

static void dawdle(long steps)
{
    while (steps-- > 0)
        __asm__ volatile("");
}

static void *run_device(void *unused)
{
    static struct chain chain;
    for (long round = 1; round <= rounds; round++) {
        bool popped;
        await(&offered, round);
        INVARIANT(!queue_pop(&queue, &chain, &popped) && popped);
        taken = round;
        dawdle(round % 257);
        queue_push(&queue, &chain, 0);
        interrupted = queue_take_interrupt(&queue);
        answered = round;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    static const struct guest_memory memory = {
        {{{0}, sizeof ram, ram, GUEST_READ | GUEST_WRITE, NULL}}, 1, 4096};
    volatile struct vring_avail *available = (void *)(ram + AVAILABLE_AT);
    volatile struct vring_used *used = (void *)(ram + USED_AT);
    pthread_t device;
    long lost = 0;
    rounds = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    INVARIANT(rounds > 0 && !queue_enable(&queue, SIZE, &memory) &&
              pthread_create(&device, NULL, run_device, NULL) == 0);
    for (long round = 1; round <= rounds; round++) {
        available->flags = VRING_AVAIL_F_NO_INTERRUPT;
        available->idx = (uint16_t)round;
        (void)used->idx;
        offered = round;
        await(&taken, round);
        available->flags = 0;
        atomic_thread_fence(memory_order_seq_cst);
        bool saw_it = used->idx == (uint16_t)round;
        await(&answered, round);
        lost += !saw_it && !interrupted;
    }
    printf("%ld\n", lost);
    return 0;
}
