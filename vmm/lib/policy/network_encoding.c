/* A network policy as the gateway gets it. */
#include "lib/policy/network.h"

static void encode_rule(const struct egress_rule *rule, struct buffer *bytes)
{
    buffer_put_string(bytes, rule->name);
    buffer_put_u32(bytes, (uint32_t)rule->host_count);
    for (size_t i = 0; i < rule->host_count; i++) {
        buffer_put_u32(bytes, rule->hosts[i].kind);
        buffer_put_string(bytes, rule->hosts[i].name);
        buffer_put_u32(bytes, rule->hosts[i].address);
        buffer_put_u32(bytes, rule->hosts[i].bits);
    }
    buffer_put_u32(bytes, rule->is_public);
    buffer_put_u32(bytes, (uint32_t)rule->port_count);
    for (size_t i = 0; i < rule->port_count; i++)
        buffer_put_u32(bytes, rule->ports[i]);
    buffer_put_u32(bytes, rule->any_port);
    buffer_put_u32(bytes, rule->protocol);
    buffer_put_string(bytes, rule->dial_host);
    buffer_put_u32(bytes, rule->dial_port);
    buffer_put_strings(bytes, &rule->methods);
    buffer_put_strings(bytes, &rule->prefixes);
    buffer_put_u32(bytes, rule->clones_git);
    buffer_put_u32(bytes, rule->websockets);
    buffer_put_u32(bytes, rule_reaches_anyone(rule));
    buffer_put_u64(bytes, rule->send);
    buffer_put_u32(bytes, rule->starts_closed);
}

void network_policy_encode(const struct network_policy *network, struct buffer *bytes)
{
    buffer_put_u32(bytes, (uint32_t)network->rule_count);
    for (size_t i = 0; i < network->rule_count; i++)
        encode_rule(&network->rules[i], bytes);
    buffer_put_u32(bytes, (uint32_t)network->link_count);
    for (size_t i = 0; i < network->link_count; i++) {
        buffer_put_string(bytes, network->links[i].name);
        buffer_put_string(bytes, network->links[i].host_name);
    }
    buffer_put_u32(bytes, (uint32_t)network->secret_count);
    for (size_t i = 0; i < network->secret_count; i++) {
        buffer_put_string(bytes, network->secrets[i].name);
        buffer_put_string(bytes, network->secrets[i].egress);
        buffer_put_string(bytes, network->secrets[i].header);
    }
}

static uint32_t take_up_to(struct cursor *bytes, uint32_t most)
{
    uint32_t value = cursor_u32(bytes);
    bytes->failed |= value > most;
    return value > most ? 0 : value;
}

static char *take_string(struct cursor *bytes)
{
    return heap_string(cursor_string(bytes));
}

static void decode_host(struct cursor *bytes, struct host_pattern *host)
{
    host->kind = take_up_to(bytes, PATTERN_RANGE);
    host->name = cursor_optional_string(bytes);
    host->address = cursor_u32(bytes);
    host->bits = take_up_to(bytes, 32);
    bytes->failed |= !host->name != (host->kind == PATTERN_RANGE);
}

static void decode_rule(struct cursor *bytes, struct egress_rule *rule)
{
    rule->name = take_string(bytes);
    for (uint32_t count = cursor_u32(bytes); count > 0 && !bytes->failed; count--)
        decode_host(bytes, ARRAY_PUSH(rule->hosts, rule->host_count));
    rule->is_public = take_up_to(bytes, true);
    for (uint32_t count = cursor_u32(bytes); count > 0 && !bytes->failed; count--)
        *ARRAY_PUSH(rule->ports, rule->port_count) = (uint16_t)take_up_to(bytes, UINT16_MAX);
    rule->any_port = take_up_to(bytes, true);
    rule->protocol = take_up_to(bytes, PROTOCOL_SNI);
    rule->dial_host = cursor_optional_string(bytes);
    rule->dial_port = (uint16_t)take_up_to(bytes, UINT16_MAX);
    cursor_strings(bytes, &rule->methods);
    cursor_strings(bytes, &rule->prefixes);
    rule->clones_git = take_up_to(bytes, true);
    rule->websockets = take_up_to(bytes, WEBSOCKETS_NO);
    rule->anyones = take_up_to(bytes, true) ? rule->hosts : NULL;
    rule->send = cursor_u64(bytes);
    rule->starts_closed = take_up_to(bytes, true);
}

bool network_policy_decode(struct cursor *bytes, struct network_policy *network)
{
    *network = (struct network_policy){0};
    for (uint32_t count = cursor_u32(bytes); count > 0 && !bytes->failed; count--)
        decode_rule(bytes, ARRAY_PUSH(network->rules, network->rule_count));
    for (uint32_t count = cursor_u32(bytes); count > 0 && !bytes->failed; count--) {
        struct policy_link *link = ARRAY_PUSH(network->links, network->link_count);
        link->name = take_string(bytes);
        link->host_name = cursor_optional_string(bytes);
    }
    for (uint32_t count = cursor_u32(bytes); count > 0 && !bytes->failed; count--) {
        struct policy_secret *secret = ARRAY_PUSH(network->secrets, network->secret_count);
        secret->name = take_string(bytes);
        secret->egress = take_string(bytes);
        secret->header = take_string(bytes);
        bytes->failed |= !network_find_rule(network, secret->egress);
    }
    if (bytes->failed)
        network_policy_free(network);
    return !bytes->failed;
}
