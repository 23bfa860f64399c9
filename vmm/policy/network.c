#include "policy/network.h"

#include <ctype.h>
#include <string.h>

#include "policy/addresses.h"
#include "policy/http_path.h"
#include "protocol/wire.h"

enum { LABEL_LENGTH_MAX = 63 };
/* A suffix adds its length to RANK_PATTERN, and a range its bits. */
enum { RANK_PUBLIC = 1, RANK_PATTERN, RANK_NAME = RANK_PATTERN + HOST_NAME_SIZE };

/* Resolvers take a name that ends in one for an address: 127.1, 0x7f000001, 017700000001. */
static bool is_number(const char *label)
{
    return strncmp(label, "0x", 2) == 0 ? !label[2 + strspn(label + 2, "0123456789abcdef")]
                                        : !label[strspn(label, "0123456789")];
}

bool host_name_canonical(const void *name, size_t size, char canonical[HOST_NAME_SIZE])
{
    const unsigned char *bytes = name;
    size_t label = 0;
    if (size > 0 && bytes[size - 1] == '.')
        size--;
    if (size >= HOST_NAME_SIZE)
        return false;
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '.' && i > label)
            label = i + 1;
        else if (bytes[i] >= 0x80 || !(isalnum(bytes[i]) || bytes[i] == '-' || bytes[i] == '_') ||
                 i - label >= LABEL_LENGTH_MAX)
            return false;
        canonical[i] = (char)tolower(bytes[i]);
    }
    canonical[size] = '\0';
    return size > label && !is_number(canonical + label);
}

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

bool rules_share_a_port(const struct egress_rule *one, const struct egress_rule *other)
{
    for (size_t i = 0; i < one->port_count; i++)
        if (rule_has_port(other, one->ports[i]))
            return true;
    return one->any_port;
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

static void free_rule(struct egress_rule *rule)
{
    for (size_t i = 0; i < rule->host_count; i++)
        free(rule->hosts[i].name);
    free(rule->name);
    free(rule->hosts);
    free(rule->ports);
    free(rule->dial_host);
    free(rule->ca);
    string_list_free(&rule->methods);
    string_list_free(&rule->prefixes);
}

void proxy_free(struct proxy *proxy)
{
    free(proxy->host);
    free(proxy->credentials.variable);
    free(proxy->credentials.file);
    *proxy = (struct proxy){0};
}

void network_policy_free(struct network_policy *network)
{
    proxy_free(&network->proxy);
    for (size_t i = 0; i < network->rule_count; i++)
        free_rule(&network->rules[i]);
    for (size_t i = 0; i < network->link_count; i++) {
        free(network->links[i].name);
        free(network->links[i].host_name);
        string_list_free(&network->links[i].aliases);
        string_list_free(&network->links[i].pools);
    }
    for (size_t i = 0; i < network->secret_count; i++) {
        struct policy_secret *secret = &network->secrets[i];
        free(secret->name);
        free(secret->variable);
        free(secret->file);
        free(secret->egress);
        free(secret->header);
    }
    free(network->rules);
    free(network->links);
    free(network->secrets);
    *network = (struct network_policy){0};
}
