/* A token bucket that holds one second's worth, and starts full. All its state is the moment at
 * which it will be full again, so it needs no timer, and several threads may share it. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

struct bucket {
    uint64_t rate; /* tokens a second; not 0 */
    _Atomic int64_t full_at;
};

/* Takes the tokens, and returns the moment from which they may be spent. Those who ask first are
 * served first, and more than the bucket holds is only a longer wait. */
int64_t bucket_take(struct bucket *bucket, uint32_t tokens, int64_t now);
