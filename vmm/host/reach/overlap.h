/* What rules lead to, as far as that can be told without resolving a name. */
#pragma once

#include "lib/policy/network.h"

/* A new string that names a host that both rules reach; or NULL. Ports part the services of the
 * host's own loopback, and nothing else: what is pushed on port 22 may be fetched on 443. */
char *rules_common_host(const struct egress_rule *one, const struct egress_rule *other);
/* Whether it has any method but those that are meant only to read. */
bool rule_writes(const struct egress_rule *rule);
/* Why an address that it dials is not public, in the words of address_special_v4; or NULL. */
const char *rule_special_address(const struct egress_rule *rule);
