/* What the network's sections must satisfy as a whole. */
#include "lib/policy/addresses.h"
#include "lib/policy/hosts.h"
#include "lib/policy/matching.h"
#include "lib/policy/network_sections.h"
#include "lib/policy/suffixes.h"

/* A new string, or NULL. Two patterns that differ never match a host equally well. */
static char *shared_host(const struct egress_rule *left, const struct egress_rule *right)
{
    for (size_t i = 0; i < left->host_count; i++)
        for (size_t j = 0; j < right->host_count; j++)
            if (host_pattern_equal(&left->hosts[i], &right->hosts[j]))
                return host_pattern_text(&left->hosts[i]);
    return left->is_public && right->is_public ? heap_string("`public = yes`") : NULL;
}

static bool check_wildcards(struct egress_rule *rule, struct error *error)
{
    for (size_t i = 0; i < rule->host_count && !rule->anyones; i++)
        if (rule->hosts[i].kind == PATTERN_SUFFIX && suffix_is_open_to_anyone(rule->hosts[i].name))
            rule->anyones = &rule->hosts[i];
    return !rule->anyones || rule->admits_anyone ||
           fail(
               error,
               "[egress %s]: *.%s would match anybody's host, as anyone can get a name beneath it; "
               "name the hosts that the task needs, or add `anyone = yes`",
               rule->name, rule->anyones->name);
}

static const char *tunnel_words(const struct egress_rule *rule)
{
    return rule->protocol == PROTOCOL_SNI ? "TLS that is passed on" : "plain TCP";
}

static bool finish_rule(const struct network_policy *network, struct egress_rule *rule,
                        struct error *error)
{
    if (!rule->any_port && rule->port_count == 0)
        *ARRAY_PUSH(rule->ports, rule->port_count) = 443;
    if (!rule->is_public && rule->host_count == 0)
        return fail(error,
                    "[egress %s] has no `host`; add one, or `public = yes` for every public "
                    "address",
                    rule->name);
    if (rule->is_public && rule->host_count > 0)
        return fail(error,
                    "[egress %s] has both `host` and `public = yes`; keep one, or make two rules",
                    rule->name);
    if (!check_wildcards(rule, error))
        return false;
    const char *limit = rule->clones_git                ? "access"
                        : rule->methods.count > 0       ? "method"
                        : rule->prefixes.count > 0      ? "prefix"
                        : !rule_allows_websockets(rule) ? "websocket"
                                                        : NULL;
    if (limit && rule_has_tunnel(rule))
        return fail(error,
                    "[egress %s] has a `%s`, but on some port it is %s, which is not looked "
                    "into; write `protocol = tls` or `protocol = http`",
                    rule->name, limit, tunnel_words(rule));
    for (const struct egress_rule *other = network->rules; other < rule; other++) {
        AUTO_FREE char *host = rules_share_a_port(rule, other) ? shared_host(rule, other) : NULL;
        if (host)
            return fail(error,
                        "[egress %s] and [egress %s] both have %s on the same port, so neither "
                        "would decide; merge them, or take it out of one",
                        other->name, rule->name, host);
    }
    return true;
}

static bool check_carrier(const struct egress_rule *rule, struct error *error)
{
    if (rule->is_public)
        return fail(error,
                    "[egress %s] would send it to any public host; name a rule with a `host`",
                    rule->name);
    if (rule->anyones)
        return fail(error,
                    "[egress %s] would send it to anybody's host beneath %s; name a rule that has "
                    "only the hosts that take it",
                    rule->name, rule->anyones->name);
    if (rule_has_tunnel(rule))
        return fail(error,
                    "on some port [egress %s] is %s, which is not looked into; write "
                    "`protocol = tls` there",
                    rule->name, tunnel_words(rule));
    if (rule_has_protocol(rule, PROTOCOL_HTTP) &&
        !(rule->dial_host && address_is_loopback(rule->dial_host)))
        return fail(error,
                    "[egress %s] would send it unencrypted; keep that rule to TLS, or give it a "
                    "loopback `address`",
                    rule->name);
    return true;
}

static bool finish_secret(const struct network_policy *network, struct policy_secret *secret,
                          struct error *error)
{
    if (!secret->header)
        secret->header = heap_string("Authorization");
    if (!secret->variable && !secret->file)
        return fail(error, "[secret %s] has no `from`; add one, as in `from = env:%s`",
                    secret->name, secret->name);
    if (!secret->egress)
        return fail(error, "[secret %s] has no `egress`; name the rule that it may travel by",
                    secret->name);
    const struct egress_rule *rule = network_find_rule(network, secret->egress);
    if (!rule)
        return fail(error,
                    "[secret %s] has `egress = %s`, but there is no [egress %s]; a secret grants "
                    "no host, so name a rule of this policy",
                    secret->name, secret->egress, secret->egress);
    return check_carrier(rule, error) || fail_within(error, "[secret %s]", secret->name);
}

static bool rule_overlaps(const struct egress_rule *rule, struct fixed_address fixed)
{
    for (const struct host_pattern *host = rule->hosts; host < rule->hosts + rule->host_count;
         host++)
        if (host->kind == PATTERN_RANGE &&
            !((host->address ^ fixed.address) & fixed.mask & address_mask(host->bits)))
            return true;
    return false;
}

/* An address must mean one thing to a guest, so that no peer can stand in for another, or for a
 * host of a rule. */
static bool check_subnet(const struct network_policy *network, const struct policy_link *link,
                         struct error *error)
{
    size_t earlier = 0;
    for (const struct policy_link *other = network->links; other < link; other++) {
        earlier += other->fixed.address != 0;
        if (other->fixed.address &&
            !((other->fixed.address ^ link->fixed.address) & other->fixed.mask & link->fixed.mask))
            return fail(
                error, "the subnets of [link %s] and [link %s] overlap; give one another `address`",
                other->name, link->name);
    }
    for (size_t i = 0; i < network->rule_count; i++)
        if (rule_overlaps(&network->rules[i], link->fixed))
            return fail(error,
                        "the subnet of [link %s] overlaps a host of [egress %s]; give the link "
                        "another `address`",
                        link->name, network->rules[i].name);
    return earlier < FIXED_ADDRESSES_MAX ||
           fail(error, "at most %d links may have an `address`; remove some", FIXED_ADDRESSES_MAX);
}

bool network_sections_finish(struct network_policy *network, const struct ini_file *file,
                             struct error *error)
{
    for (size_t i = 0; i < network->rule_count; i++)
        if (!finish_rule(network, &network->rules[i], error))
            return fail_at(error, file, network->rules[i].line);
    for (size_t i = 0; i < network->link_count; i++)
        if (network->links[i].fixed.address && !check_subnet(network, &network->links[i], error))
            return fail_at(error, file, network->links[i].line);
    for (size_t i = 0; i < network->secret_count; i++)
        if (!finish_secret(network, &network->secrets[i], error))
            return fail_at(error, file, network->secrets[i].line);
    if (network->proxy.credentials.line && !network->proxy.host) {
        error_set(error,
                  "[proxy] has no `address`; add one, as in `address = proxy.example.com:3128`");
        return fail_at(error, file, network->proxy.credentials.line);
    }
    return true;
}
