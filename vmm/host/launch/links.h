/* Which sandboxes a link joins, and by what names and addresses. */
#pragma once

#include "host/audit/log.h"
#include "lib/policy/policy.h"

struct peer {
    const char *sandbox;
    const struct policy *policy;
    uint32_t address;
    int socket;
};

/* A name that a guest resolves to itself or to a peer. */
struct known_name {
    char *name; /* canonical */
    uint32_t address;
    int peer; /* an index, or NO_PEER for the guest itself */
    enum {
        NAME_OF_ONE,  /* no other member that the guest meets may have it */
        NAME_OF_POOL, /* several may */
        NAME_IMPLIED, /* no [link] has it, so it is here only if it means nothing else */
    } kind;
};

enum { NO_PEER = -1 };

/* A sandbox's place among those that were started with it. */
struct membership {
    const char *group; /* NULL for a sandbox by itself */
    struct audit_log *log;
    uint32_t index;
    const struct policy *policies[GROUP_MEMBERS_MAX]; /* each member's, by its index; then NULL */
    struct peer peers[GROUP_MEMBERS_MAX - 1];
    size_t peer_count;
    struct known_name *names;
    size_t name_count;
};

static inline uint32_t membership_address(const struct membership *membership)
{
    return NETWORK_FIRST_GUEST + membership->index;
}

/* Once it has its peers. */
void membership_gather_names(struct membership *membership, const struct policy *policy);
void membership_free_names(struct membership *membership);
/* What the guest's host name resolves to: its address on its first link, or else loopback. */
uint32_t membership_named_address(const struct membership *membership, const struct policy *policy);

/* A new string: the name of the policy's file, without its ending. It stands in for a `name`. */
char *stem_of(const struct policy *policy);
/* A new string: its `hostname`, else its name on its first link, else the default. */
char *hostname_of(const struct policy *policy);
bool shares_a_link(const struct policy *one, const struct policy *other);
