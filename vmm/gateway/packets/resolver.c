#include "gateway/packets/resolver.h"

#include <arpa/inet.h>
#include <byteswap.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "gateway/packets/events.h"
#include "gateway/packets/names.h"
#include "gateway/packets/packet.h"
#include "policy/network.h"

enum { RECENT_MAX = 16 };

static struct network_policy policy;
static struct names made_up;
static struct member {
    uint32_t address;
    struct string_list names;
} members[GROUP_MEMBERS_MAX];
static size_t member_count;

bool resolver_start(const struct packets_job *job, struct cursor plan)
{
    if (job->peer_count >= GROUP_MEMBERS_MAX || !network_policy_decode(&plan, &policy))
        return false;
    member_count = 1 + job->peer_count;
    for (size_t i = 0; i < member_count; i++) {
        members[i].address = i == 0 ? job->address : job->peer_addresses[i - 1];
        cursor_strings(&plan, &members[i].names);
    }
    /* A restored guest connects to these without asking again. */
    for (size_t i = 0; i < policy.rule_count; i++)
        for (size_t k = 0; k < policy.rules[i].host_count; k++)
            if (policy.rules[i].hosts[k].kind == PATTERN_NAME)
                names_address_for(&made_up, policy.rules[i].hosts[k].name);
    return cursor_finished(&plan);
}

const char *resolver_name_of(uint32_t address)
{
    return names_at(&made_up, address);
}

static uint32_t member_called(const char *name)
{
    for (size_t i = 0; i < member_count; i++)
        for (size_t k = 0; k < members[i].names.count; k++)
            if (strcmp(members[i].names.items[k], name) == 0)
                return members[i].address;
    return 0;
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
    uint32_t address = member_called(name);
    const struct egress_rule *rule = address ? NULL : network_rule_for_lookup(&policy, name);
    if (!address && !rule) {
        if (!is_logged)
            event_tell_denial(DENIED_LOOKUP, name, 0, "", "no rule or link has this name");
        return (struct dns_answer){.code = DNS_NO_SUCH_NAME};
    }
    if (rule && query->type == DNS_TYPE_A && !(address = names_address_for(&made_up, name))) {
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
    return (struct dns_answer){.address = query->type == DNS_TYPE_A ? address : 0};
}

/* Servers look up their own address and their clients', which is no attempt to get out. */
static bool answer_reverse(const struct dns_query *query, struct dns_answer *answer)
{
    static const char suffix[] = ".in-addr.arpa";
    struct label reversed = {0};
    struct in_addr parsed;
    size_t size = strlen(query->name) - strlen(suffix);
    if (query->type != DNS_TYPE_PTR || size >= sizeof reversed.text ||
        strcasecmp(query->name + size, suffix) != 0)
        return false;
    memcpy(reversed.text, query->name, size);
    if (inet_pton(AF_INET, reversed.text, &parsed) != 1)
        return false;
    uint32_t address = bswap_32(ntohl(parsed.s_addr));
    if (!address_is_internal(address))
        return false;

    const char *name = resolver_name_of(address);
    for (size_t i = 0; i < member_count; i++)
        if (members[i].address == address && members[i].names.count > 0)
            name = members[i].names.items[0];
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
