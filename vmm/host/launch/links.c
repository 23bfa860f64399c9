#include "host/launch/links.h"

#include <limits.h>
#include <netinet/in.h>
#include <string.h>

#include "lib/base/path.h"
#include "lib/policy/matching.h"

char *stem_of(const struct policy *policy)
{
    const char *name = path_name(policy->file.path);
    const char *ending = strrchr(name, '.');
    return heap_format(
        "%.*s", (int)(ending && ending > name ? (size_t)(ending - name) : strlen(name)), name);
}

bool shares_a_link(const struct policy *one, const struct policy *other)
{
    for (size_t i = 0; i < one->network.link_count; i++)
        if (policy_has_link(other, one->network.links[i].name))
            return true;
    return false;
}

/* A new string; or NULL if it has no `name`, and its file's is no host's. */
static char *name_on(const struct policy_link *link, const struct policy *policy)
{
    AUTO_FREE char *name = link->host_name ? heap_string(link->host_name) : stem_of(policy);
    char canonical[HOST_NAME_SIZE];
    return host_name_canonical(name, strlen(name), canonical) ? heap_string(canonical) : NULL;
}

char *hostname_of(const struct policy *policy)
{
    AUTO_FREE char *first =
        policy->network.link_count ? name_on(&policy->network.links[0], policy) : NULL;
    bool fits = first && strlen(first) <= HOST_NAME_MAX;
    return heap_string(policy->hostname ?: fits ? first : DEFAULT_HOSTNAME);
}

uint32_t membership_named_address(const struct membership *membership, const struct policy *policy)
{
    if (policy->network.link_count == 0)
        return INADDR_LOOPBACK;
    return policy->network.links[0].fixed.address ?: membership_address(membership);
}

/* A member has each name at one address: that of the first link which gives it the name. */
static void add_name(struct membership *membership, const char *name, struct known_name known)
{
    char canonical[HOST_NAME_SIZE];
    if (!name || !host_name_canonical(name, strlen(name), canonical))
        return;
    for (size_t i = 0; i < membership->name_count; i++)
        if (strcmp(membership->names[i].name, canonical) == 0 &&
            (membership->names[i].peer == known.peer || known.kind == NAME_IMPLIED))
            return;
    known.name = heap_string(canonical);
    *ARRAY_PUSH(membership->names, membership->name_count) = known;
}

/* Returns the member's address on the first link that it shares with `own`. */
static uint32_t add_declared(struct membership *membership, const struct policy *own, int peer)
{
    const struct policy *policy = peer == NO_PEER ? own : membership->peers[peer].policy;
    uint32_t usual =
        peer == NO_PEER ? membership_address(membership) : membership->peers[peer].address;
    uint32_t first = 0;
    for (const struct policy_link *link = policy->network.links;
         link < policy->network.links + policy->network.link_count; link++) {
        if (!policy_has_link(own, link->name))
            continue;
        struct known_name known = {NULL, link->fixed.address ?: usual, peer, NAME_OF_ONE};
        AUTO_FREE char *name = name_on(link, policy);
        first = first ?: known.address;
        add_name(membership, name, known);
        for (size_t i = 0; i < link->aliases.count; i++)
            add_name(membership, link->aliases.items[i], known);
        known.kind = NAME_OF_POOL;
        for (size_t i = 0; i < link->pools.count; i++)
            add_name(membership, link->pools.items[i], known);
    }
    return first;
}

static bool is_a_rules_host(const struct policy *policy, const char *name)
{
    char canonical[HOST_NAME_SIZE];
    const struct egress_rule *rule = host_name_canonical(name, strlen(name), canonical)
                                         ? network_rule_for_lookup(&policy->network, canonical)
                                         : NULL;
    return rule && !rule->is_public;
}

static void add_implied(struct membership *membership, const struct policy *own, const char *name,
                        uint32_t address, int peer)
{
    if (!is_a_rules_host(own, name))
        add_name(membership, name, (struct known_name){NULL, address, peer, NAME_IMPLIED});
}

void membership_gather_names(struct membership *membership, const struct policy *policy)
{
    uint32_t addresses[GROUP_MEMBERS_MAX] = {0};
    add_declared(membership, policy, NO_PEER);
    for (int peer = 0; peer < (int)membership->peer_count; peer++)
        addresses[peer] = add_declared(membership, policy, peer);

    /* These are in the guest's /etc/hosts, which not every resolver reads. */
    AUTO_FREE char *own = hostname_of(policy);
    uint32_t named = membership_named_address(membership, policy);
    add_implied(membership, policy, "localhost", INADDR_LOOPBACK, NO_PEER);
    add_implied(membership, policy, own, named, NO_PEER);
    own[strcspn(own, ".")] = '\0';
    add_implied(membership, policy, own, named, NO_PEER);

    for (int peer = 0; peer < (int)membership->peer_count; peer++) {
        AUTO_FREE char *advertised = hostname_of(membership->peers[peer].policy);
        add_implied(membership, policy, advertised, addresses[peer], peer);
    }
}

void membership_free_names(struct membership *membership)
{
    while (membership->name_count > 0)
        free(membership->names[--membership->name_count].name);
    free(membership->names);
    membership->names = NULL;
}
