/* What a guest with a network device finds there. Addresses are in host byte order, and from the
 * range that is set aside for benchmarks, which no rule may name.
 *
 * Each guest is alone on its wire with its gateway, which answers ARP for every other address. So
 * all guests have the same hardware address, and a template suits any of them. */
#pragma once

#include <stdint.h>

#define NETWORK_RANGE UINT32_C(0xc6120000) /* 198.18.0.0/15 */
#define NETWORK_RANGE_BITS 15
#define NETWORK_GATEWAY UINT32_C(0xc6120001)     /* also the DNS server */
#define NETWORK_FIRST_GUEST UINT32_C(0xc6120002) /* a group's members follow it */
#define NETWORK_MASK UINT32_C(0xffffff00)

/* The /16s from which names are given addresses. Guards against request forgery refuse every range
 * that is set aside, so the first is 29.19.0.0, of a block that has no public service. No packet
 * ever takes one of them past the gateway. The spare one, in NETWORK_RANGE, is for a policy that
 * names some of the first, and a guest from a snapshot may know a name by either. */
#define NETWORK_MADE_UP UINT32_C(0x1d130000)
#define NETWORK_MADE_UP_SPARE UINT32_C(0xc6130000)
#define NETWORK_MADE_UP_BITS 16

#define NETWORK_GUEST_HARDWARE \
    { \
        0x02, 0x43, 0x52, 0x44, 0x4e, 0x02 \
    }
#define NETWORK_GATEWAY_HARDWARE \
    { \
        0x02, 0x43, 0x52, 0x44, 0x4e, 0x01 \
    }

enum {
    /* Large frames take the place of offloads, so every frame is whole and has its checksums. */
    NETWORK_MTU = 32000,
    NETWORK_FRAME_MAX = NETWORK_MTU + 14,
    GROUP_MEMBERS_MAX = 64,
    FIXED_ADDRESSES_MAX = 8, /* of one guest */
};

/* An address that a [link] gives a guest, beside its own. It leads only to the peers on that link.
 */
struct fixed_address {
    uint32_t address, mask;
};

/* The name of a guest whose policy gives it none. The built-in images' files have it already. */
#define DEFAULT_HOSTNAME "cordon"

#define REVERSE_OF_IPV6_LOOPBACK \
    "1.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.ip6.arpa"
