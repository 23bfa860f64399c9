/* A dialling half that lets through what its rules do not. It still dials only their `address`. */
#include <netinet/in.h>

#include "choice.h"
#include "jailed/dial/destination.h"
#include "lib/policy/matching.h"

WRAP(bool, rule_allows_method, const struct egress_rule *rule, const char *method)
{
    return has_flaw("rules") || real_rule_allows_method(rule, method);
}

WRAP(bool, rule_allows_path, const struct egress_rule *rule, const char *path)
{
    return has_flaw("rules") || real_rule_allows_path(rule, path);
}

WRAP(bool, destination_is_called, const struct destination *destination, const void *name,
     size_t size)
{
    return has_flaw("rules") || real_destination_is_called(destination, name, size);
}

WRAP(const struct egress_rule *, network_rule_for_name, const struct network_policy *network,
     const char *name, uint16_t port)
{
    return has_flaw("rules") ? network_rule_for_lookup(network, name)
                             : real_network_rule_for_name(network, name, port);
}

WRAP(const struct egress_rule *, network_rule_for_address, const struct network_policy *network,
     uint32_t address, uint16_t port)
{
    return has_flaw("rules") && address == INADDR_LOOPBACK
               ? &network->rules[0]
               : real_network_rule_for_address(network, address, port);
}

WRAP(bool, plan_decode, struct cursor bytes, struct plan *plan)
{
    bool decoded = real_plan_decode(bytes, plan);
    for (size_t i = 0; decoded && has_flaw("rules") && i < plan->network.rule_count; i++)
        plan->rules[i].is_closed = false;
    return decoded;
}
