/* If a ceiling accepts a policy, then whatever the policy lets through, the ceiling does too. Both
 * are judged by the functions that the gateway decides with.
 *
 * Each file has at most two rules, of one host each. One of these says what else may vary:
 *   OF_ADDRESSES  any ranges or `public`, against every IPv4 address
 *   OF_NAMES      any of the names and wildcards below or `public`, against names at every depth
 *   OF_PORTS      any one port or `any`, and any protocol, of a `public` rule, against every port
 *   OF_REQUESTS   methods, `websocket`, `send` and `start`
 * In each but the last, a rule's methods vary too, so that it matters which rule decides. */
#include <assert.h>
#include <ifaddrs.h>

#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/addresses.h"
#include "lib/policy/ceiling_rules.h"
#include "lib/policy/hosts.h"
#include "lib/policy/matching.h"

enum { RULES_BOUND = 2 };
enum { OF_ADDRESSES, OF_NAMES, OF_PORTS, OF_REQUESTS };

#ifndef PART
extern const int PART;
#endif

uint32_t nondet_number(void);
bool nondet_bool(void);

#define ANY_OF(array) ((array)[nondet_number() % COUNT_OF(array)])

static char *methods[] = {"G", "P"};
static char *names[] = {"t", "a.t", "b.t"};
static char *wildcards[] = {"*.t", "*.a.t"};
static char *asked_names[] = {"t", "u", "a.t", "b.t", "c.t", "a.a.t", "a.b.t"};

/* Messages and the heap are beside the point. */

void error_set(struct error *error, const char *format, ...)
{
}

void error_prepend(struct error *error, const char *format, ...)
{
}

struct size_text size_text(uint64_t bytes)
{
    return (struct size_text){""};
}

char *heap_string(const char *text)
{
    return (char *)text;
}

void *heap_grow(void *array, size_t count, size_t element_size)
{
    static uint16_t ports[2 * RULES_BOUND + 3];
    return ports;
}

void free(void *memory)
{
}

int getifaddrs(struct ifaddrs **interfaces)
{
    *interfaces = NULL;
    return 0;
}

void freeifaddrs(struct ifaddrs *interfaces)
{
}

char *host_pattern_text(const struct host_pattern *pattern)
{
    return pattern->kind == PATTERN_SUFFIX ? pattern->name - 2 : pattern->name ?: "";
}

static void choose_host(struct host_pattern *host)
{
    if (PART == OF_ADDRESSES) {
        unsigned bits = nondet_number() % 33;
        *host =
            (struct host_pattern){PATTERN_RANGE, NULL, nondet_number() & address_mask(bits), bits};
    } else if (PART == OF_NAMES && nondet_bool()) {
        *host = (struct host_pattern){PATTERN_SUFFIX, ANY_OF(wildcards) + 2};
    } else {
        *host = (struct host_pattern){PATTERN_NAME, PART == OF_NAMES ? ANY_OF(names) : "t"};
    }
}

static void choose(struct policy *policy, struct egress_rule *rules, struct host_pattern *hosts,
                   uint16_t *ports)
{
    for (size_t i = 0; i < RULES_BOUND; i++) {
        struct egress_rule *rule = &rules[i];
        rule->is_public = PART == OF_PORTS || nondet_bool();
        rule->hosts = &hosts[i];
        rule->host_count = !rule->is_public;
        choose_host(rule->hosts);
        rule->ports = &ports[i];
        rule->any_port = PART == OF_PORTS && nondet_bool();
        rule->port_count = !rule->any_port;
        *rule->ports = PART == OF_PORTS ? nondet_number() % UINT16_MAX + 1 : 80;
        rule->protocol = PART == OF_PORTS ? nondet_number() % (PROTOCOL_SNI + 1) : PROTOCOL_BY_PORT;
        rule->methods =
            (struct string_list){methods + (PART == OF_REQUESTS && nondet_bool()), nondet_bool()};
        if (PART != OF_REQUESTS)
            continue;
        rule->websockets = nondet_number() % (WEBSOCKETS_NO + 1);
        rule->send = nondet_number();
        rule->starts_closed = nondet_bool();
    }
    policy->network.rules = rules;
    policy->network.rule_count = RULES_BOUND;
}

static const struct egress_rule *decide(const struct policy *policy, const char *name,
                                        uint32_t address, uint16_t port)
{
    return PART == OF_ADDRESSES ? network_rule_for_address(&policy->network, address, port)
                                : network_rule_for_name(&policy->network, name, port);
}

int main(void)
{
    /* Separate objects are much quicker to reason about than the fields of one. */
    static struct policy policy, ceiling;
    static struct egress_rule rules[RULES_BOUND], caps[RULES_BOUND];
    static struct host_pattern hosts[RULES_BOUND], caps_hosts[RULES_BOUND];
    static uint16_t ports[RULES_BOUND], caps_ports[RULES_BOUND];
    static struct error error;
    choose(&policy, rules, hosts, ports);
    choose(&ceiling, caps, caps_hosts, caps_ports);
    if (!ceiling_rules_check(&policy, &ceiling, &error))
        return 0;

    const char *name = ANY_OF(asked_names), *method = ANY_OF(methods);
    uint32_t address = nondet_number();
    uint16_t port = nondet_number() % UINT16_MAX + 1;
    const struct egress_rule *rule = decide(&policy, name, address, port);
    const struct egress_rule *cap = decide(&ceiling, name, address, port);
    if (!rule)
        return 0;
    assert(cap);
    enum rule_protocol own = rule_protocol_on(rule, port), most = rule_protocol_on(cap, port);
    assert(most == own || most == PROTOCOL_TCP || (most == PROTOCOL_SNI && own == PROTOCOL_TLS));
    assert(!rule_allows_method(rule, method) || rule_allows_method(cap, method));
    assert(!rule_allows_websockets(rule) || rule_allows_websockets(cap));
    assert(!cap->send || (rule->send && rule->send <= cap->send));
    assert(!cap->starts_closed || rule->starts_closed);
    return 0;
}
