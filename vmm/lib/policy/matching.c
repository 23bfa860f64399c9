#include "lib/policy/matching.h"

#include <string.h>

#include "lib/policy/addresses.h"
#include "lib/policy/http_path.h"

/* A suffix adds its length to RANK_PATTERN, and a range its bits. */
enum { RANK_PUBLIC = 1, RANK_PATTERN, RANK_NAME = RANK_PATTERN + HOST_NAME_SIZE };

static bool has_suffix(const char *name, const char *suffix)
{
    size_t length = strlen(name);
    size_t suffix_length = strlen(suffix);
    return length > suffix_length && name[length - suffix_length - 1] == '.' &&
           strcmp(name + length - suffix_length, suffix) == 0;
}

unsigned rule_rank_for_name(const struct egress_rule *rule, const char *canonical)
{
    unsigned rank = rule->is_public ? RANK_PUBLIC : 0;
    for (size_t i = 0; i < rule->host_count; i++) {
        const struct host_pattern *host = &rule->hosts[i];
        if (host->kind == PATTERN_NAME && strcmp(host->name, canonical) == 0)
            return RANK_NAME;
        if (host->kind == PATTERN_SUFFIX && has_suffix(canonical, host->name) &&
            RANK_PATTERN + strlen(host->name) > rank)
            rank = RANK_PATTERN + (unsigned)strlen(host->name);
    }
    return rank;
}

unsigned rule_rank_for_address(const struct egress_rule *rule, uint32_t address)
{
    unsigned bits_needed = address_bits_needed(address);
    unsigned rank = rule->is_public && bits_needed == 0 ? RANK_PUBLIC : 0;
    for (size_t i = 0; i < rule->host_count; i++) {
        const struct host_pattern *host = &rule->hosts[i];
        if (host->kind == PATTERN_RANGE && address_in_range(address, host->address, host->bits) &&
            host->bits >= bits_needed && RANK_PATTERN + host->bits > rank)
            rank = RANK_PATTERN + host->bits;
    }
    return rank;
}

bool rule_spells_address(const struct egress_rule *rule, uint32_t address)
{
    return rule_rank_for_address(rule, address) == RANK_PATTERN + 32;
}

bool rule_has_port(const struct egress_rule *rule, uint16_t port)
{
    for (size_t i = 0; i < rule->port_count; i++)
        if (rule->ports[i] == port)
            return true;
    return rule->any_port && port != 0;
}

/* By the name if there is one, else by the address; on any port if `port` is NULL. */
static const struct egress_rule *closest_rule(const struct network_policy *network,
                                              const char *name, uint32_t address,
                                              const uint16_t *port)
{
    const struct egress_rule *closest = NULL;
    unsigned best = 0;
    for (size_t i = 0; i < network->rule_count; i++) {
        const struct egress_rule *rule = &network->rules[i];
        if (port && !rule_has_port(rule, *port))
            continue;
        unsigned rank =
            name ? rule_rank_for_name(rule, name) : rule_rank_for_address(rule, address);
        if (rank > best) {
            best = rank;
            closest = rule;
        }
    }
    return closest;
}

const struct egress_rule *network_rule_for_name(const struct network_policy *network,
                                                const char *canonical, uint16_t port)
{
    return closest_rule(network, canonical, 0, &port);
}

const struct egress_rule *network_rule_for_address(const struct network_policy *network,
                                                   uint32_t address, uint16_t port)
{
    return closest_rule(network, NULL, address, &port);
}

const struct egress_rule *network_rule_for_lookup(const struct network_policy *network,
                                                  const char *canonical)
{
    return closest_rule(network, canonical, 0, NULL);
}

bool rules_share_a_port(const struct egress_rule *one, const struct egress_rule *other)
{
    for (size_t i = 0; i < one->port_count; i++)
        if (rule_has_port(other, one->ports[i]))
            return true;
    return one->any_port;
}

bool rule_allows_method(const struct egress_rule *rule, const char *method)
{
    for (size_t i = 0; i < rule->methods.count; i++)
        if (strcmp(rule->methods.items[i], method) == 0)
            return true;
    return !rule_limits_methods(rule);
}

bool rule_allows_path(const struct egress_rule *rule, const char *path)
{
    for (size_t i = 0; i < rule->prefixes.count; i++)
        if (http_path_has_prefix(path, rule->prefixes.items[i]))
            return true;
    return rule->prefixes.count == 0;
}
