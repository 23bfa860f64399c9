/* Each rule of a policy must fit inside one of the ceiling's. That alone would let a rule for
 * *.example.com pass a stricter one for api.example.com, so every connection that the policy allows
 * must also fit the rule that the ceiling would decide it by.
 *
 * The hosts and ports that the two files name cut all connections into classes, within which
 * neither file's decision changes. One probe of each class settles it, by the same functions that
 * the gateway decides with. */
#include "lib/policy/ceiling_rules.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <string.h>

#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/addresses.h"
#include "lib/policy/hosts.h"
#include "lib/policy/matching.h"

/* The name "*.example.com" stands for those beneath it that no file has, and "*" for all others. */
struct probe {
    const char *name; /* NULL for an address */
    uint32_t address;
    uint16_t port;
};

/* For a rule of the policy, sets of the ceiling's rules. */
struct standing {
    uint64_t misfits;
    uint64_t deciders;
};
_Static_assert(POLICY_SECTIONS_MAX <= 64, "a set of rules is 64 bits");

struct comparison {
    const struct policy *policy;
    const struct policy *ceiling;
    uint16_t *ports;
    size_t port_count;
    struct standing standings[POLICY_SECTIONS_MAX];
};

static bool same_text(const char *left, const char *right)
{
    return left && right ? strcmp(left, right) == 0 : left == right;
}

static bool same_file(const char *left, const char *right)
{
    if (!left || !right)
        return left == right;
    AUTO_FREE char *left_resolved = path_resolve(left);
    AUTO_FREE char *right_resolved = path_resolve(right);
    return left_resolved && same_text(left_resolved, right_resolved);
}

static bool all_allowed(const struct string_list *values, const struct egress_rule *cap,
                        bool (*allows)(const struct egress_rule *, const char *))
{
    for (size_t i = 0; i < values->count; i++)
        if (!allows(cap, values->items[i]))
            return false;
    return values->count > 0;
}

static bool methods_fit(const struct egress_rule *rule, const struct egress_rule *cap)
{
    bool allows_cloning =
        cap->clones_git || (rule_allows_method(cap, "GET") && rule_allows_method(cap, "POST"));
    if (rule->clones_git && (!allows_cloning || rule->methods.count == 0))
        return allows_cloning;
    return !rule_limits_methods(cap) || all_allowed(&rule->methods, cap, rule_allows_method);
}

/* The key on which `rule` goes beyond `cap`, or NULL. */
static const char *key_above(const struct egress_rule *rule, const struct egress_rule *cap,
                             uint16_t port)
{
    enum rule_protocol protocol = rule_protocol_on(cap, port);
    enum rule_protocol own = rule_protocol_on(rule, port);
    if (protocol != PROTOCOL_TCP && protocol != own &&
        !(protocol == PROTOCOL_SNI && own == PROTOCOL_TLS))
        return "protocol";
    if (!same_text(rule->dial_host, cap->dial_host) ||
        (rule->dial_port ? rule->dial_port : port) != (cap->dial_port ? cap->dial_port : port))
        return "address";
    if (!methods_fit(rule, cap))
        return cap->clones_git ? "access" : "method";
    if (cap->prefixes.count > 0 && !all_allowed(&rule->prefixes, cap, rule_allows_path))
        return "prefix";
    if (rule_allows_websockets(rule) && !rule_allows_websockets(cap))
        return "websocket";
    if (cap->send && (!rule->send || rule->send > cap->send))
        return "send";
    if (cap->starts_closed && !rule->starts_closed)
        return "start";
    return same_file(rule->ca, cap->ca) ? NULL : "ca";
}

/* If the host cannot tell, it may be. */
static bool may_be_hosts_own(uint32_t address)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) < 0)
        return true;
    bool found = false;
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next)
        found |= each->ifa_addr && each->ifa_addr->sa_family == AF_INET &&
                 ((const struct sockaddr_in *)each->ifa_addr)->sin_addr.s_addr == htonl(address);
    freeifaddrs(interfaces);
    return found;
}

static const struct egress_rule *decider(const struct policy *policy, const struct probe *probe)
{
    return probe->name ? network_rule_for_name(&policy->network, probe->name, probe->port)
                       : network_rule_for_address(&policy->network, probe->address, probe->port);
}

static bool takes_in(const struct egress_rule *cap, const struct probe *probe)
{
    return rule_has_port(cap, probe->port) &&
           (probe->name ? rule_rank_for_name(cap, probe->name)
                        : rule_rank_for_address(cap, probe->address));
}

static bool fail_in_rule(const struct comparison *comparison, const struct egress_rule *rule,
                         struct error *error)
{
    return fail_within(error, "%s:%u: [egress %s] is above the ceiling in %s",
                       comparison->policy->file.path, rule->line, rule->name,
                       comparison->ceiling->file.path);
}

static bool check_decision(const struct egress_rule *rule, const struct egress_rule *cap,
                           const struct probe *probe, struct error *error)
{
    struct host_pattern address = {.kind = PATTERN_RANGE, .address = probe->address, .bits = 32};
    AUTO_FREE char *host = probe->name ? heap_string(probe->name) : host_pattern_text(&address);
    const char *shown = strcmp(host, "*") == 0 ? "every public host" : host;
    if (!cap)
        return fail(error,
                    "no rule there has %s on port %u; narrow this one, or ask for a higher ceiling",
                    shown, probe->port);
    const char *key = key_above(rule, cap, probe->port);
    if (key)
        return fail(
            error,
            "%s on port %u falls under its [egress %s], on line %u; keep to that rule's `%s`",
            shown, probe->port, cap->name, cap->line, key);
    /* Spelling an address out reaches what `public` and a range do not. */
    if (!probe->name && !rule->dial_host && rule_spells_address(rule, probe->address) &&
        !rule_spells_address(cap, probe->address) && may_be_hosts_own(probe->address))
        return fail(error,
                    "%s is this host's own, and no rule there spells it out; remove it, or ask for "
                    "a higher ceiling",
                    host);
    return true;
}

static bool check_host(struct comparison *comparison, struct probe probe, struct error *error)
{
    const struct network_policy *caps = &comparison->ceiling->network;
    for (size_t i = 0; i < comparison->port_count; i++) {
        probe.port = comparison->ports[i];
        const struct egress_rule *rule = decider(comparison->policy, &probe);
        if (!rule)
            continue;
        const struct egress_rule *cap = decider(comparison->ceiling, &probe);
        if (!check_decision(rule, cap, &probe, error))
            return fail_in_rule(comparison, rule, error);
        ptrdiff_t own = rule - comparison->policy->network.rules;
        comparison->standings[own].deciders |= UINT64_C(1) << (cap - caps->rules);
        for (size_t j = 0; j < caps->rule_count; j++)
            if (!takes_in(&caps->rules[j], &probe) || key_above(rule, &caps->rules[j], probe.port))
                comparison->standings[own].misfits |= UINT64_C(1) << j;
    }
    return true;
}

/* A class of addresses begins at the start of a range, or just past its end. */
static bool check_edges(struct comparison *comparison, uint32_t first, uint32_t last,
                        struct error *error)
{
    return check_host(comparison, (struct probe){.address = first}, error) &&
           check_host(comparison, (struct probe){.address = last + 1}, error);
}

static bool check_hosts_of(struct comparison *comparison, const struct network_policy *network,
                           struct error *error)
{
    for (size_t i = 0; i < network->rule_count; i++) {
        for (size_t j = 0; j < network->rules[i].host_count; j++) {
            const struct host_pattern *host = &network->rules[i].hosts[j];
            AUTO_FREE char *name = host_pattern_text(host);
            if (host->kind == PATTERN_RANGE
                    ? !check_edges(comparison, host->address,
                                   host->address | ~address_mask(host->bits), error)
                    : !check_host(comparison, (struct probe){.name = name}, error))
                return false;
        }
    }
    return true;
}

static bool check_every_class(struct comparison *comparison, struct error *error)
{
    if (!check_host(comparison, (struct probe){.name = "*"}, error) ||
        !check_hosts_of(comparison, &comparison->policy->network, error) ||
        !check_hosts_of(comparison, &comparison->ceiling->network, error))
        return false;
    uint32_t first, last;
    for (size_t i = 0; address_special_block(i, &first, &last); i++)
        if (!check_edges(comparison, first, last, error))
            return false;
    return true;
}

static unsigned lower_to(unsigned least, unsigned port, unsigned after)
{
    return port > after && port < least ? port : least;
}

/* The next that either file names, or that has a protocol of its own; else one past the last. */
static unsigned next_port(const struct comparison *comparison, unsigned after)
{
    const struct network_policy *both[] = {&comparison->policy->network,
                                           &comparison->ceiling->network};
    unsigned next = lower_to(lower_to(UINT16_MAX + 1, 80, after), 443, after);
    for (size_t file = 0; file < COUNT_OF(both); file++)
        for (size_t i = 0; i < both[file]->rule_count; i++) {
            const struct egress_rule *rule = &both[file]->rules[i];
            next = lower_to(next, rule->dial_port, after);
            for (size_t j = 0; j < rule->port_count; j++)
                next = lower_to(next, rule->ports[j], after);
        }
    return next;
}

/* All of those, and one other. */
static void gather_ports(struct comparison *comparison)
{
    bool has_other = false;
    for (unsigned last = 0, port;; last = port) {
        port = next_port(comparison, last);
        if (!has_other && port > last + 1) {
            has_other = true;
            port = last + 1;
        }
        if (port > UINT16_MAX)
            return;
        *ARRAY_PUSH(comparison->ports, comparison->port_count) = (uint16_t)port;
    }
}

/* Rules that lie under one of the ceiling's share its `send`, or splitting would multiply it. */
static bool check_standings(const struct comparison *comparison, struct error *error)
{
    const struct network_policy *caps = &comparison->ceiling->network;
    uint64_t granted[POLICY_SECTIONS_MAX] = {0};
    for (size_t i = 0; i < comparison->policy->network.rule_count; i++) {
        const struct egress_rule *rule = &comparison->policy->network.rules[i];
        const struct standing *standing = &comparison->standings[i];
        if ((size_t)__builtin_popcountll(standing->misfits) == caps->rule_count) {
            error_set(error, "it fits inside no one rule there; split it as those are");
            return fail_in_rule(comparison, rule, error);
        }
        for (size_t j = 0; j < caps->rule_count; j++) {
            const struct egress_rule *cap = &caps->rules[j];
            granted[j] += standing->deciders >> j & 1 ? rule->send : 0;
            if (cap->send && granted[j] > cap->send) {
                error_set(error,
                          "the rules under its [egress %s] may send %s together; lower `send`",
                          cap->name, size_text(cap->send).text);
                return fail_in_rule(comparison, rule, error);
            }
        }
    }
    return true;
}

/* A proxy is an address that the host dials, and it chooses where names lead. */
static bool check_proxy(const struct policy *policy, const struct policy *ceiling,
                        struct error *error)
{
    const struct proxy *own = &policy->network.proxy, *cap = &ceiling->network.proxy;
    return !own->host || (same_text(own->host, cap->host) && own->port == cap->port) ||
           fail(error, "%s:%u: [proxy] is above the ceiling in %s; %s", policy->file.path,
                own->credentials.line, ceiling->file.path,
                cap->host ? "give it the `address` that that has"
                          : "remove it, or ask for a ceiling with the same [proxy]");
}

bool ceiling_rules_check(const struct policy *policy, const struct policy *ceiling,
                         struct error *error)
{
    struct comparison comparison = {.policy = policy, .ceiling = ceiling};
    if (policy->network.rule_count == 0)
        return true;
    gather_ports(&comparison);
    bool fits = check_proxy(policy, ceiling, error) && check_every_class(&comparison, error) &&
                check_standings(&comparison, error);
    free(comparison.ports);
    return fits;
}
