#include "host/reach/overlap.h"

#include <arpa/inet.h>
#include <string.h>

#include "lib/policy/addresses.h"
#include "lib/policy/hosts.h"
#include "lib/policy/matching.h"

static bool parse_v4(const char *text, uint32_t *address)
{
    struct in_addr parsed;
    if (inet_pton(AF_INET, text, &parsed) != 1)
        return false;
    *address = ntohl(parsed.s_addr);
    return true;
}

static const char *special_text(const char *text)
{
    uint32_t address;
    struct in6_addr wide;
    if (parse_v4(text, &address))
        return address_special_v4(address);
    return inet_pton(AF_INET6, text, &wide) == 1 ? address_special_v6(&wide) : NULL;
}

const char *rule_special_address(const struct egress_rule *rule)
{
    if (rule->dial_host)
        return special_text(rule->dial_host);
    for (const struct host_pattern *host = rule->hosts; host < rule->hosts + rule->host_count;
         host++)
        if (host->kind == PATTERN_RANGE && address_special_v4(host->address) &&
            host->bits >= address_bits_needed(host->address))
            return address_special_v4(host->address);
    return NULL;
}

bool rule_writes(const struct egress_rule *rule)
{
    size_t reading = 0;
    for (const char *const *method = (const char *[]){"GET", "HEAD", "OPTIONS", NULL}; *method;
         method++)
        reading += string_list_has(&rule->methods, *method);
    return !rule_limits_methods(rule) || rule_allows_websockets(rule) ||
           reading < rule->methods.count;
}

static bool dial_one_port(const struct egress_rule *one, const struct egress_rule *other)
{
    if (one->dial_port && other->dial_port)
        return one->dial_port == other->dial_port;
    if (one->dial_port || other->dial_port)
        return rule_has_port(one->dial_port ? other : one, one->dial_port ?: other->dial_port);
    return rules_share_a_port(one, other);
}

/* A server may listen on all of the loopback's addresses, so they count as one. */
static bool dials_loopback(const struct egress_rule *rule)
{
    for (size_t i = 0; !rule->dial_host && i < rule->host_count; i++)
        if (rule->hosts[i].kind == PATTERN_RANGE && rule->hosts[i].address >> 24 == IN_LOOPBACKNET)
            return true;
    return rule->dial_host && address_is_loopback(rule->dial_host);
}

static bool both_reach(const struct egress_rule *one, const struct egress_rule *other,
                       const struct host_pattern *range, uint32_t address)
{
    return address_in_range(address, range->address, range->bits) &&
           address >> 24 != IN_LOOPBACKNET && rule_rank_for_address(one, address) &&
           rule_rank_for_address(other, address);
}

/* Within a range, what a rule takes in changes only at the edge of a special block, or of a
 * narrower range, which has its own turn. */
static bool range_is_shared(const struct egress_rule *one, const struct egress_rule *other,
                            const struct host_pattern *range)
{
    bool shared = both_reach(one, other, range, range->address);
    uint32_t first, last;
    for (size_t i = 0; !shared && address_special_block(i, &first, &last); i++)
        shared = both_reach(one, other, range, first) || both_reach(one, other, range, last + 1);
    return shared;
}

static bool name_is_shared(const struct egress_rule *one, const struct egress_rule *other,
                           const struct host_pattern *host)
{
    /* With an `address`, it is that which `public` reaches or does not. */
    if (one->dial_host && other->is_public)
        return false;
    /* No host has the label "*", so only a suffix or `public` matches one that does. */
    AUTO_FREE char *name = host_pattern_text(host);
    return rule_rank_for_name(other, name) > 0;
}

/* One of the first rule's own hosts that the second takes in. */
static char *host_within(const struct egress_rule *one, const struct egress_rule *other)
{
    uint32_t address;
    if (one->dial_host && !address_is_loopback(one->dial_host) &&
        (parse_v4(one->dial_host, &address) ? rule_rank_for_address(other, address) > 0
                                            : other->is_public && !special_text(one->dial_host)))
        return heap_string(one->dial_host);
    for (const struct host_pattern *host = one->hosts; host < one->hosts + one->host_count; host++)
        if (host->kind == PATTERN_RANGE ? range_is_shared(one, other, host)
                                        : name_is_shared(one, other, host))
            return host_pattern_text(host);
    return NULL;
}

static bool is_same_address(const char *one, const char *other)
{
    struct in6_addr left, right;
    return strcmp(one, other) == 0 ||
           (inet_pton(AF_INET6, one, &left) == 1 && inet_pton(AF_INET6, other, &right) == 1 &&
            IN6_ARE_ADDR_EQUAL(&left, &right));
}

char *rules_common_host(const struct egress_rule *one, const struct egress_rule *other)
{
    if (dials_loopback(one) && dials_loopback(other) && dial_one_port(one, other))
        return heap_string("a service on the host's loopback");
    if (one->dial_host && other->dial_host)
        return !address_is_loopback(one->dial_host) &&
                       is_same_address(one->dial_host, other->dial_host)
                   ? heap_string(one->dial_host)
                   : NULL;
    if (one->is_public && other->is_public && !one->dial_host && !other->dial_host)
        return heap_string("every public address");
    char *common = host_within(one, other) ?: host_within(other, one);
    bool both_choose = rule_reaches_anyone(one) && rule_reaches_anyone(other) && !one->dial_host &&
                       !other->dial_host;
    return common || !both_choose ? common : heap_string("a server that anyone can set up");
}
