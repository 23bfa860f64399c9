/* What the audit log's first record says of a sandbox's connectivity. */
#pragma once

#include "host/launch/links.h"
#include "host/sandbox/gateway.h"

/* `states` may be NULL, as in struct gateway_plan. */
json_t *egress_json(const struct network_policy *network, const struct rule_state *states);
json_t *secrets_json(const struct network_policy *network);
/* Null if there is no link. */
json_t *links_json(const struct network_policy *network, const struct membership *membership);
