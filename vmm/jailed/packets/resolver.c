#include "jailed/packets/resolver.h"

#include <arpa/inet.h>
#include <byteswap.h>
#include <string.h>
#include <strings.h>

#include "jailed/packets/events.h"
#include "jailed/packets/names.h"
#include "jailed/packets/packet.h"
#include "lib/base/text.h"
#include "lib/policy/addresses.h"
#include "lib/policy/matching.h"
#include "lib/policy/network.h"

enum { RECENT_MAX = 16 };

static const struct packets_job *job;
static struct network_policy policy;
static struct names made_up;
static char *own_domain;
static struct member_name {
    char *name;
    uint32_t address;
} * members;
static size_t member_count;

static bool meets_made_up(uint32_t address, uint32_t mask)
{
    return !((address ^ NETWORK_MADE_UP) & mask & address_mask(NETWORK_MADE_UP_BITS));
}

static bool policy_names_made_up(void)
{
    bool does = false;
    for (size_t i = 0; i < job->fixed_count; i++)
        does |= meets_made_up(job->fixed[i].own.address, job->fixed[i].own.mask);
    for (const struct egress_rule *rule = policy.rules; rule < policy.rules + policy.rule_count;
         rule++)
        for (const struct host_pattern *host = rule->hosts; host < rule->hosts + rule->host_count;
             host++)
            does |= host->kind == PATTERN_RANGE &&
                    meets_made_up(host->address, address_mask(host->bits));
    return does;
}

bool resolver_start(const struct packets_job *given, struct cursor plan)
{
    job = given;
    if (job->peer_count >= GROUP_MEMBERS_MAX || job->fixed_count > FIXED_ADDRESSES_MAX ||
        !network_policy_decode(&plan, &policy))
        return false;
    own_domain = cursor_optional_string(&plan);
    for (uint32_t count = cursor_u32(&plan); count > 0 && !plan.failed; count--) {
        struct member_name *member = ARRAY_PUSH(members, member_count);
        member->name = heap_string(cursor_string(&plan));
        member->address = cursor_u32(&plan);
    }
    made_up.uses_spare_range = policy_names_made_up();
    /* A restored guest connects to these without asking again. */
    for (size_t i = 0; i < policy.rule_count; i++)
        for (size_t k = 0; k < policy.rules[i].host_count; k++)
            if (policy.rules[i].hosts[k].kind == PATTERN_NAME)
                names_address_for(&made_up, policy.rules[i].hosts[k].name);
    return cursor_finished(&plan);
}

bool resolver_owns(uint32_t address)
{
    return address_is_internal(address) || names_own(&made_up, address);
}

const char *resolver_name_of(uint32_t address)
{
    return names_at(&made_up, address);
}

static struct dns_answer members_called(const char *name)
{
    struct dns_answer found = {0};
    for (size_t i = 0; i < member_count && found.address_count < GROUP_MEMBERS_MAX; i++)
        if (strcmp(members[i].name, name) == 0)
            found.addresses[found.address_count++] = members[i].address;
    return found;
}

/* Most programs take the first address, so a pool's members come first at random. */
static struct dns_answer rotated(struct dns_answer answer, size_t steps)
{
    struct dns_answer turned = answer;
    for (size_t i = 0; i < answer.address_count; i++)
        turned.addresses[i] = answer.addresses[(i + steps) % answer.address_count];
    return turned;
}

static bool is_known(const char *name)
{
    return members_called(name).address_count > 0 || network_rule_for_lookup(&policy, name) ||
           strcmp(name, "localhost") == 0;
}

/* What clients ask about a host, unbidden, before they connect to it. Only these very questions are
 * passed over, so that no other name can be hidden beneath one that is allowed. */
static bool is_routine(const char *name, uint16_t type)
{
    static const struct {
        const char *start;
        uint16_t type;
    } questions[] = {
        {"_http._tcp.", DNS_TYPE_SRV},
        {"_https._tcp.", DNS_TYPE_SRV}, /* apt */
        {"_grpclb._tcp.", DNS_TYPE_SRV},
        {"_grpc_config.", DNS_TYPE_TXT}, /* gRPC */
    };
    for (size_t i = 0; i < COUNT_OF(questions); i++) {
        size_t length = strlen(questions[i].start);
        if (type == questions[i].type && strncmp(name, questions[i].start, length) == 0)
            return is_known(name + length);
    }
    return strcmp(name, "localhost") == 0;
}

/* A guest whose host name has a domain also tries the names that it knows beneath that. */
static bool is_searched_for(const char *name, uint16_t type)
{
    size_t size = own_domain ? strlen(name) - strlen(own_domain) - 1 : 0;
    if (size == 0 || size >= HOST_NAME_SIZE || name[size] != '.' ||
        strcasecmp(name + size + 1, own_domain) != 0)
        return false;
    AUTO_FREE char *meant = heap_format("%.*s", (int)size, name);
    return is_known(meant) || is_routine(meant, type);
}

/* A program asks for a name's A and AAAA records together, in either order. That is one lookup. */
static bool is_twin_of_recent(const char *name, uint16_t type)
{
    static struct {
        char name[HOST_NAME_SIZE];
        uint16_t twin_type;
    } recent[RECENT_MAX];
    static size_t count;
    if (type != DNS_TYPE_A && type != DNS_TYPE_AAAA)
        return false;
    for (size_t i = 0; i < RECENT_MAX; i++)
        if (recent[i].twin_type == type && strcmp(recent[i].name, name) == 0) {
            recent[i].twin_type = 0;
            return true;
        }
    size_t oldest = count++ % RECENT_MAX;
    memcpy(recent[oldest].name, name, strlen(name) + 1);
    recent[oldest].twin_type = type == DNS_TYPE_A ? DNS_TYPE_AAAA : DNS_TYPE_A;
    return false;
}

static struct dns_answer answer_forward(const struct dns_query *query)
{
    char name[HOST_NAME_SIZE];
    if (!host_name_canonical(query->name, strlen(query->name), name)) {
        event_tell_denial(DENIED_LOOKUP, query->name, 0, "", "it is not a host name");
        return (struct dns_answer){.code = DNS_NO_SUCH_NAME};
    }
    bool is_logged = is_twin_of_recent(name, query->type);
    struct dns_answer found = members_called(name);
    const struct egress_rule *rule =
        found.address_count ? NULL : network_rule_for_lookup(&policy, name);
    if (!found.address_count && !rule) {
        if (!is_logged && !is_routine(name, query->type) && !is_searched_for(name, query->type))
            event_tell_denial(DENIED_LOOKUP, name, 0, "", "no rule or link has this name");
        return (struct dns_answer){.code = DNS_NO_SUCH_NAME};
    }
    if (rule && query->type == DNS_TYPE_A &&
        !(found.addresses[found.address_count++] = names_address_for(&made_up, name))) {
        event_tell_denial(DENIED_TOO_MANY, name, 0, "",
                          "the sandbox has looked up too many different names");
        return (struct dns_answer){.code = DNS_SERVER_FAILURE};
    }
    if (!is_logged) {
        struct gateway_event event = event_about(GATEWAY_LOOKUP, name, 0);
        if (rule)
            event.rule = (int32_t)(rule - policy.rules);
        event_tell(&event);
    }
    return query->type == DNS_TYPE_A ? rotated(found, query->id) : (struct dns_answer){0};
}

static bool is_near(uint32_t address)
{
    for (size_t i = 0; i < job->fixed_count; i++)
        if (!((address ^ job->fixed[i].own.address) & job->fixed[i].own.mask))
            return true;
    for (size_t i = 0; i < policy.rule_count; i++)
        if (rule_rank_for_address(&policy.rules[i], address) && !policy.rules[i].is_public)
            return true;
    return resolver_owns(address) || address >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

/* The address that a PTR query is about, or 0. IPv6's loopback stands for IPv4's. */
static uint32_t address_asked_about(const struct dns_query *query)
{
    static const char suffix[] = ".in-addr.arpa";
    struct label reversed = {0};
    struct in_addr parsed;
    size_t size = strlen(query->name) - strlen(suffix);
    if (strcasecmp(query->name, REVERSE_OF_IPV6_LOOPBACK) == 0)
        return INADDR_LOOPBACK;
    if (size >= sizeof reversed.text || strcasecmp(query->name + size, suffix) != 0)
        return 0;
    memcpy(reversed.text, query->name, size);
    return inet_pton(AF_INET, reversed.text, &parsed) == 1 ? bswap_32(ntohl(parsed.s_addr)) : 0;
}

/* Programs look up their own address and their peers', which is no attempt to get out. */
static bool answer_reverse(const struct dns_query *query, struct dns_answer *answer)
{
    uint32_t address = query->type == DNS_TYPE_PTR ? address_asked_about(query) : 0;
    if (!is_near(address))
        return false;
    const char *name = resolver_name_of(address);
    for (size_t i = 0; !name && i < member_count; i++)
        if (members[i].address == address)
            name = members[i].name;
    struct gateway_event event = event_about(GATEWAY_LOOKUP, ipv4_text(address).text, 0);
    event_tell(&event);
    *answer = (struct dns_answer){.code = name ? DNS_NO_ERROR : DNS_NO_SUCH_NAME, .name = name};
    return true;
}

size_t resolver_answer(struct cursor message, uint8_t answer[DNS_ANSWER_MAX])
{
    struct dns_query query;
    bool is_query = dns_read_query(message, &query);
    struct dns_answer found = {.code = query.fault};
    if (!is_query || query.fault)
        event_tell_denial(DENIED_PACKET, ipv4_text(NETWORK_GATEWAY).text, DNS_PORT, "",
                          "it is not an ordinary DNS query");
    else if (!answer_reverse(&query, &found))
        found = answer_forward(&query);
    return is_query ? dns_write_answer(&query, found, answer) : 0;
}
