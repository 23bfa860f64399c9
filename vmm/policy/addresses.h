/* Which addresses only a rule that spells them out may reach. These are pure functions. */
#pragma once

#include <netinet/in.h>
#include <stdint.h>

/* NULL for a public address. Else a few words for why it is not one: "loopback", "private", "a
 * cloud platform's own", and so on. An IPv6 address that embeds an IPv4 one is never public. The
 * host's own addresses are the caller's to know. */
const char *address_special_v4(uint32_t address);
const char *address_special_v6(const struct in6_addr *address);
