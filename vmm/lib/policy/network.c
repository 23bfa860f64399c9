#include "lib/policy/network.h"

#include <string.h>

#include "lib/protocol/wire.h"

const struct egress_rule *network_find_rule(const struct network_policy *network, const char *name)
{
    for (size_t i = 0; i < network->rule_count; i++)
        if (strcmp(network->rules[i].name, name) == 0)
            return &network->rules[i];
    return NULL;
}

const struct policy_link *network_find_link(const struct network_policy *network, const char *name)
{
    for (size_t i = 0; i < network->link_count; i++)
        if (strcmp(network->links[i].name, name) == 0)
            return &network->links[i];
    return NULL;
}

enum rule_protocol rule_protocol_on(const struct egress_rule *rule, uint16_t port)
{
    enum rule_protocol usual = port == 443  ? PROTOCOL_TLS
                               : port == 80 ? PROTOCOL_HTTP
                                            : PROTOCOL_TCP;
    enum rule_protocol protocol = rule->protocol == PROTOCOL_BY_PORT ? usual : rule->protocol;
    /* A false Host leads nowhere that such a rule does not. */
    bool has_nothing_to_check =
        rule->is_public && !rule_limits_requests(rule) && rule_allows_websockets(rule);
    return protocol == PROTOCOL_TLS && has_nothing_to_check ? PROTOCOL_SNI : protocol;
}

bool rule_has_protocol(const struct egress_rule *rule, enum rule_protocol protocol)
{
    for (size_t i = 0; i < rule->port_count; i++)
        if (rule_protocol_on(rule, rule->ports[i]) == protocol)
            return true;
    return rule->any_port &&
           (rule_protocol_on(rule, 443) == protocol || rule_protocol_on(rule, 80) == protocol ||
            rule_protocol_on(rule, 1) == protocol);
}

bool network_has_protocol(const struct network_policy *network, enum rule_protocol protocol)
{
    for (size_t i = 0; i < network->rule_count; i++)
        if (rule_has_protocol(&network->rules[i], protocol))
            return true;
    return false;
}

bool rule_has_tunnel(const struct egress_rule *rule)
{
    return rule_has_protocol(rule, PROTOCOL_TCP) || rule_has_protocol(rule, PROTOCOL_SNI);
}

const char *rule_protocol_name(enum rule_protocol protocol)
{
    static const char *const names[] = {[PROTOCOL_BY_PORT] = "by port",
                                        [PROTOCOL_TCP] = "tcp",
                                        [PROTOCOL_HTTP] = "http",
                                        [PROTOCOL_TLS] = "tls",
                                        [PROTOCOL_SNI] = "sni"};
    return names[protocol];
}

bool rule_is_strict(const struct network_policy *network, const struct egress_rule *rule)
{
    for (size_t i = 0; i < network->secret_count; i++)
        if (strcmp(network->secrets[i].egress, rule->name) == 0)
            return true;
    return rule_limits_requests(rule);
}

char *secret_placeholder(const struct policy_secret *secret)
{
    /* A secret's name has no dash, so the dashes around it keep each placeholder apart. */
    return heap_format(PLACEHOLDER_PREFIX "%s-placeholder", secret->name);
}
