#include "jailed/monitor/virtio/bucket.h"

#include <sys/param.h>

#include "lib/base/clock.h"

/* A driver that keeps resetting its device can run up any debt. It stops at 146 years. */
#define DEBT_MAX (INT64_MAX / 2)

int64_t bucket_take(struct bucket *bucket, uint32_t tokens, int64_t now)
{
    int64_t cost = (int64_t)howmany(tokens * (uint64_t)SECOND, bucket->rate);
    int64_t before = bucket->full_at, after;
    do
        after = MIN(MAX(before, now) + cost, DEBT_MAX);
    while (!atomic_compare_exchange_weak(&bucket->full_at, &before, after));
    return after - SECOND;
}
