#include "jailed/dial/destination.h"

#include <arpa/inet.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/policy/addresses.h"
#include "lib/policy/matching.h"

static const struct egress_rule *find_rule(struct destination *destination,
                                           const struct dial_request *request)
{
    const struct network_policy *network = &destination->plan->network;
    size_t length = strnlen(request->name, sizeof request->name);
    destination->is_named =
        length > 0 && host_name_canonical(request->name, length, destination->host);
    if (destination->is_named)
        return network_rule_for_name(network, destination->host, request->port);
    inet_ntop(AF_INET, &(uint32_t){htonl(request->address)}, destination->host,
              sizeof destination->host);
    if (length > 0 || address_in_range(request->address, NETWORK_RANGE, NETWORK_RANGE_BITS))
        return NULL;
    return network_rule_for_address(network, request->address, request->port);
}

bool destination_decide(struct destination *destination, const struct plan *plan,
                        const struct dial_request *request, struct refusal *refusal)
{
    *destination =
        (struct destination){.plan = plan, .protocol = PROTOCOL_TCP, .port = request->port};
    const struct egress_rule *rule = find_rule(destination, request);
    if (!rule || request->port == 0)
        return refuse(refusal, DENIED_UNDECLARED,
                      "no rule has %s port %u; declare it in an [egress] section",
                      destination->host, destination->port);
    destination->rule = &plan->rules[rule - plan->network.rules];
    destination->protocol = rule_protocol_on(rule, request->port);
    if (destination->rule->is_closed)
        return refuse(refusal, DENIED_CLOSED,
                      "[egress %s] is closed; `cordon egress SANDBOX open %s` opens it, unless a "
                      "tripwire closed it",
                      rule->name, rule->name);
    if (destination->protocol == PROTOCOL_TCP && destination->rule->is_strict)
        return refuse(refusal, DENIED_PROTOCOL,
                      "[egress %s] checks requests, and cannot on port %u; set its `protocol`",
                      rule->name, destination->port);
    return destination_affords(destination, 1, refusal);
}

bool destination_is_called(const struct destination *destination, const void *name, size_t size)
{
    char canonical[HOST_NAME_SIZE];
    if (!destination->is_named)
        return size == strlen(destination->host) && memcmp(name, destination->host, size) == 0;
    return host_name_canonical(name, size, canonical) && strcmp(canonical, destination->host) == 0;
}

bool destination_affords(const struct destination *destination, uint64_t size,
                         struct refusal *refusal)
{
    const struct egress_rule *rule = destination->rule->declared;
    return size <= rule_allowance(destination->rule) ||
           refuse(refusal, DENIED_BUDGET, "[egress %s] may send only %s in all; raise its `send`",
                  rule->name, size_text(rule->send).text);
}

bool ip_address_parse(const char *text, struct ip_address *address)
{
    *address = (struct ip_address){.family = strchr(text, ':') ? AF_INET6 : AF_INET};
    return inet_pton(address->family, text, &address->v6) == 1;
}

static bool is_among(const struct ip_address *address, const struct address_list *list)
{
    size_t size = address->family == AF_INET ? sizeof address->v4 : sizeof address->v6;
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].family == address->family &&
            memcmp(&list->items[i].v6, &address->v6, size) == 0)
            return true;
    return false;
}

const char *destination_bars(const struct destination *destination,
                             const struct ip_address *address, const struct address_list *own)
{
    const char *as_own = is_among(address, own) ? "this host's own" : NULL;
    if (address->family == AF_INET6)
        return address_special_v6(&address->v6) ?: as_own;
    const struct egress_rule *rule = destination->rule->declared;
    uint32_t number = ntohl(address->v4.s_addr);
    if (as_own && !rule_spells_address(rule, number))
        return address_special_v4(number) ?: as_own;
    if (address_special_v4(number) && !rule_rank_for_address(rule, number))
        return address_special_v4(number);
    /* Else any name for an address would lead around the narrower rule that has it. */
    if (rule->is_public &&
        network_rule_for_address(&destination->plan->network, number, destination->port) != rule)
        return "another rule's";
    return NULL;
}
