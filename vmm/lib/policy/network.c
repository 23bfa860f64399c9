#include "lib/policy/network.h"

#include <ctype.h>
#include <string.h>

#include "lib/protocol/wire.h"

enum { LABEL_LENGTH_MAX = 63 };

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
