/* Which rule decides a connection, and what that lets through. These are pure functions. */
#pragma once

#include "lib/policy/network.h"

/* The one rule that decides, whether or not it is closed or spent; NULL if none matches. A `public`
 * rule matches an address only if that is public, and any name: the caller classifies what the name
 * resolves to. */
const struct egress_rule *network_rule_for_name(const struct network_policy *network,
                                                const char *canonical, uint16_t port);
const struct egress_rule *network_rule_for_address(const struct network_policy *network,
                                                   uint32_t address, uint16_t port);
/* The most specific rule that has the name, on whatever port. */
const struct egress_rule *network_rule_for_lookup(const struct network_policy *network,
                                                  const char *canonical);
/* How closely one rule's hosts match, on whatever port: more is closer, and 0 is not at all. A
 * range takes in a special address only as address_bits_needed has it. */
unsigned rule_rank_for_name(const struct egress_rule *rule, const char *canonical);
unsigned rule_rank_for_address(const struct egress_rule *rule, uint32_t address);
/* Whether the address stands alone on a `host` line, as one of the host's own must. */
bool rule_spells_address(const struct egress_rule *rule, uint32_t address);
bool rule_has_port(const struct egress_rule *rule, uint16_t port);
bool rules_share_a_port(const struct egress_rule *one, const struct egress_rule *other);
/* Each is true for a rule that has no such key. The path is normal. */
bool rule_allows_method(const struct egress_rule *rule, const char *method);
bool rule_allows_path(const struct egress_rule *rule, const char *path);
