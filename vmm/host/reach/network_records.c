#include "host/reach/network_records.h"

#include "lib/base/text.h"
#include "lib/formats/json.h"

static json_t *hosts_json(const struct egress_rule *rule)
{
    json_t *hosts = json_array();
    for (const struct host_pattern *host = rule->hosts; host < rule->hosts + rule->host_count;
         host++) {
        if (host->kind == PATTERN_RANGE)
            json_array_append_new(hosts,
                                  json_sprintf("%s/%u", ipv4_text(host->address).text, host->bits));
        else
            json_array_append_new(
                hosts, json_sprintf("%s%s", host->kind == PATTERN_SUFFIX ? "*." : "", host->name));
    }
    return hosts;
}

static json_t *ports_json(const struct egress_rule *rule)
{
    json_t *ports = rule->any_port ? json_string("any") : json_array();
    for (size_t i = 0; i < rule->port_count && !rule->any_port; i++)
        json_array_append_new(ports, json_integer(rule->ports[i]));
    return ports;
}

json_t *egress_json(const struct network_policy *network, const struct rule_state *states)
{
    json_t *rules = json_array();
    for (size_t i = 0; i < network->rule_count; i++) {
        const struct egress_rule *rule = &network->rules[i];
        json_array_append_new(
            rules, json_pack("{ss so sb sb so ss? so so so so so so sb sb sb sb}", "name",
                             rule->name, "hosts", hosts_json(rule), "public", rule->is_public,
                             "anyone", rule_reaches_anyone(rule), "ports", ports_json(rule),
                             "protocol", rule->protocol ? rule_protocol_name(rule->protocol) : NULL,
                             "dial_host", json_text(rule->dial_host), "dial_port",
                             json_limit(rule->dial_port), "methods", json_texts(&rule->methods),
                             "prefixes", json_texts(&rule->prefixes), "ca", json_text(rule->ca),
                             "send", json_limit(rule->send), "git_clone", rule->clones_git,
                             "websocket", rule_allows_websockets(rule), "reads_requests",
                             rule_is_strict(network, rule) || rule_has_protocol(rule, PROTOCOL_TLS),
                             "open", !(states ? states[i].closed : rule->starts_closed)));
    }
    return rules;
}

json_t *secrets_json(const struct network_policy *network)
{
    json_t *secrets = json_array();
    for (const struct policy_secret *secret = network->secrets;
         secret < network->secrets + network->secret_count; secret++)
        json_array_append_new(secrets, json_pack("{ss so so ss ss}", "name", secret->name,
                                                 "variable", json_text(secret->variable), "file",
                                                 json_text(secret->file), "egress", secret->egress,
                                                 "header", secret->header));
    return secrets;
}

/* Those that the links give, and a peer's host name. */
static json_t *names_json(const struct membership *membership, int peer)
{
    json_t *names = json_array();
    for (const struct known_name *known = membership->names;
         known < membership->names + membership->name_count; known++)
        if (known->peer == peer && (peer != NO_PEER || known->kind != NAME_IMPLIED))
            json_array_append_new(names, json_string(known->name));
    return names;
}

/* A member's, on the links that `own` has too. */
static json_t *fixed_addresses_json(const struct network_policy *member,
                                    const struct network_policy *own)
{
    json_t *addresses = json_array();
    for (const struct policy_link *link = member->links; link < member->links + member->link_count;
         link++)
        if (link->fixed.address && network_find_link(own, link->name))
            json_array_append_new(addresses, json_string(ipv4_text(link->fixed.address).text));
    return addresses;
}

json_t *links_json(const struct network_policy *network, const struct membership *membership)
{
    if (network->link_count == 0)
        return json_null();
    json_t *declared = json_array(), *peers = json_array();
    for (size_t i = 0; i < network->link_count; i++)
        json_array_append_new(declared, json_string(network->links[i].name));
    for (int i = 0; i < (int)membership->peer_count; i++) {
        const struct peer *peer = &membership->peers[i];
        json_array_append_new(peers,
                              json_pack("{ss ss so so}", "sandbox", peer->sandbox, "address",
                                        ipv4_text(peer->address).text, "fixed_addresses",
                                        fixed_addresses_json(&peer->policy->network, network),
                                        "names", names_json(membership, i)));
    }
    return json_pack("{so ss so so so}", "declared", declared, "address",
                     ipv4_text(membership_address(membership)).text, "fixed_addresses",
                     fixed_addresses_json(network, network), "names",
                     names_json(membership, NO_PEER), "peers", peers);
}
