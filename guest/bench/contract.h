/* What the benchmark and its driver agree on.
 *
 * `driver serve` reads requests from stdin, each a line "VERB AMOUNT TEXT", and answers each with a
 * line that starts with "= " or, if it failed, "! ". The host times the exchange, so no figure
 * rests on a sandbox's own clock or includes its start. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Both images have these folders, and neither has anything in them. */
#define KIT_FOLDER "/home"
#define WORK_FOLDER "/var/tmp"
#define DRIVER KIT_FOLDER "/driver"
#define SANDBOX_PATH "PATH=/usr/sbin:/usr/bin:/sbin:/bin"

/* The port of the host that a guest dials where it has vsock and no console. */
enum { DRIVER_VSOCK_PORT = 1024 };

enum { BLOCK = 1 << 20, STAMP_EVERY = 4096 };

/* The computation is this step, over and over. The host jumps ahead to check it. */
#define STEP_FACTOR UINT64_C(6364136223846793005)
#define STEP_ADDEND UINT64_C(1442695040888963407)

/* Each page of a stream or a file starts with its own offset, inverted. That finds what is lost,
 * repeated or out of order, at a cost that stays small beside the fastest backend's. */
static inline void block_stamp(uint8_t *block, uint64_t index)
{
    for (size_t at = 0; at < BLOCK; at += STAMP_EVERY)
        memcpy(block + at, &(uint64_t){~(index * BLOCK + at)}, sizeof(uint64_t));
}

static inline bool block_is_stamped(const uint8_t *block, uint64_t index)
{
    for (size_t at = 0; at < BLOCK; at += STAMP_EVERY)
        if (memcmp(block + at, &(uint64_t){~(index * BLOCK + at)}, sizeof(uint64_t)) != 0)
            return false;
    return true;
}
