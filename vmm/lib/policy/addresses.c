#include "lib/policy/addresses.h"

#include <arpa/inet.h>

#include "lib/base/error.h"

#define IPV4(a, b, c, d) ((uint32_t)(a) << 24 | (b) << 16 | (c) << 8 | (d))

struct block {
    uint32_t first;
    unsigned bits;
    enum { ONE_BY_ONE, BY_RANGE } named;
    const char *kind;
};

/* The first that holds an address names it. */
static const struct block blocks[] = {
    {IPV4(169, 254, 169, 254), 32, ONE_BY_ONE, "a cloud platform's own"},
    {IPV4(168, 63, 129, 16), 32, ONE_BY_ONE, "a cloud platform's own"},
    {IPV4(100, 100, 100, 200), 32, ONE_BY_ONE, "a cloud platform's own"},
    {IPV4(0, 0, 0, 0), 8, ONE_BY_ONE, "unspecified"},
    {IPV4(10, 0, 0, 0), 8, BY_RANGE, "private"},
    {IPV4(100, 64, 0, 0), 10, BY_RANGE, "private to a carrier"},
    {IPV4(127, 0, 0, 0), 8, ONE_BY_ONE, "loopback"},
    {IPV4(169, 254, 0, 0), 16, ONE_BY_ONE, "link-local"},
    {IPV4(172, 16, 0, 0), 12, BY_RANGE, "private"},
    {IPV4(192, 0, 0, 0), 24, ONE_BY_ONE, "reserved"},
    {IPV4(192, 0, 2, 0), 24, BY_RANGE, "for documentation"},
    {IPV4(192, 88, 99, 0), 24, ONE_BY_ONE, "a 6to4 relay"},
    {IPV4(192, 168, 0, 0), 16, BY_RANGE, "private"},
    {IPV4(198, 18, 0, 0), 15, ONE_BY_ONE, "for benchmarks"},
    {IPV4(198, 51, 100, 0), 24, BY_RANGE, "for documentation"},
    {IPV4(203, 0, 113, 0), 24, BY_RANGE, "for documentation"},
    {IPV4(224, 0, 0, 0), 4, ONE_BY_ONE, "multicast"},
    {IPV4(240, 0, 0, 0), 4, BY_RANGE, "reserved"},
};

/* Each prefix is of the first 64 bits. Only 2000::/3 is ever public. */
static const struct {
    uint64_t first;
    unsigned bits;
    const char *kind;
} blocks_v6[] = {
    {0x0000000000000000, 64, "unspecified, or IPv4 in disguise"},
    {0x0064ff9b00000000, 32, "IPv4 by way of NAT64"},
    {0x2001000000000000, 32, "IPv4 by way of Teredo"},
    {0x2001000000000000, 23, "reserved"},
    {0x20010db800000000, 32, "for documentation"},
    {0x2002000000000000, 16, "IPv4 by way of 6to4"},
    {0x3ffe000000000000, 16, "reserved"},
    {0x3fff000000000000, 20, "for documentation"},
    {0xfc00000000000000, 7, "private"},
    {0xfe80000000000000, 10, "link-local"},
    {0xff00000000000000, 8, "multicast"},
    {0x2000000000000000, 3, NULL},
};

static const struct block *block_of(uint32_t address)
{
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        if (address_in_range(address, blocks[i].first, blocks[i].bits))
            return &blocks[i];
    return NULL;
}

const char *address_special_v4(uint32_t address)
{
    const struct block *block = block_of(address);
    return block ? block->kind : NULL;
}

const char *address_special_v6(const struct in6_addr *address)
{
    if (IN6_IS_ADDR_LOOPBACK(address))
        return "loopback";
    /* Under any prefix, with or without the bit that marks a global IPv4 address. */
    if ((ntohl(address->s6_addr32[2]) & ~UINT32_C(0x02000000)) == 0x00005efe)
        return "IPv4 by way of ISATAP";
    uint64_t high = (uint64_t)ntohl(address->s6_addr32[0]) << 32 | ntohl(address->s6_addr32[1]);
    for (size_t i = 0; i < COUNT_OF(blocks_v6); i++)
        if ((high ^ blocks_v6[i].first) >> (64 - blocks_v6[i].bits) == 0)
            return blocks_v6[i].kind;
    return "reserved";
}

unsigned address_bits_needed(uint32_t address)
{
    const struct block *block = block_of(address);
    if (!block)
        return 0;
    return block->named == BY_RANGE ? block->bits : 32;
}

bool address_special_block(size_t index, uint32_t *first, uint32_t *last)
{
    if (index >= COUNT_OF(blocks))
        return false;
    *first = blocks[index].first;
    *last = *first | ~address_mask(blocks[index].bits);
    return true;
}

bool address_is_loopback(const char *text)
{
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, text, &v4) == 1)
        return address_in_range(ntohl(v4.s_addr), INADDR_LOOPBACK, 8);
    return inet_pton(AF_INET6, text, &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6);
}
