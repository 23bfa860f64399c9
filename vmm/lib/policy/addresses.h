/* Which addresses only a rule that spells them out may reach. These are pure functions. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

/* NULL for a public address. Else a few words for why it is not one: "loopback", "private", "a
 * cloud platform's own", and so on. An IPv6 address that embeds an IPv4 one is never public. The
 * host's own addresses are the caller's to know. */
const char *address_special_v4(uint32_t address);
const char *address_special_v6(const struct in6_addr *address);

static inline uint32_t address_mask(unsigned bits)
{
    return bits ? UINT32_MAX << (32 - bits) : 0;
}

static inline bool address_in_range(uint32_t address, uint32_t range, unsigned bits)
{
    return ((address ^ range) & address_mask(bits)) == 0;
}

/* The fewest bits that a rule's range must have to take this address in: 0 if it is public, those
 * of its block if it is private, and 32 if it must be spelled out alone. */
unsigned address_bits_needed(uint32_t address);
/* The first and last address of each special block in turn. False past the last block. */
bool address_special_block(size_t index, uint32_t *first, uint32_t *last);
/* For an IPv4 or IPv6 address as text. */
bool address_is_loopback(const char *text);
