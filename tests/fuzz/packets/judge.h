/* What may cross the gateway, read at fixed offsets and without its parsers. */
#pragma once

#include "program.h"

static inline uint32_t number_at(const uint8_t *bytes, size_t size)
{
    uint32_t number = 0;
    while (size-- > 0)
        number = number << 8 | *bytes++;
    return number;
}

/* Asserts that the filter's ruling on it is one that may be. */
void judge_from_guest(struct cursor frame);
void judge_to_guest(struct cursor frame);
void judge_to_peer(struct cursor packet);
