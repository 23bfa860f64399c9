/* Where a connection is bound, and whether it may go there. These are pure functions. */
#pragma once

#include <netinet/in.h>

#include "jailed/dial/plan.h"
#include "lib/protocol/gateway.h"

struct destination {
    const struct plan *plan;
    struct live_rule *rule; /* or NULL */
    enum rule_protocol protocol;
    bool is_named;
    char host[GATEWAY_HOST_SIZE]; /* a canonical name, or else the address */
    uint16_t port;
};

struct refusal {
    enum denial denial;
    struct error why;
};

/* Is false, for `return refuse(...)`. */
#define refuse(refusal, kind, ...) ((refusal)->denial = (kind), fail(&(refusal)->why, __VA_ARGS__))

/* Fills in `destination` whether or not it is allowed. */
bool destination_decide(struct destination *destination, const struct plan *plan,
                        const struct dial_request *request, struct refusal *refusal);
/* Whether this is the name, or the address, that the guest dialled. */
bool destination_is_called(const struct destination *destination, const void *name, size_t size);
/* Whether its rule has `size` bytes left to send. */
bool destination_affords(const struct destination *destination, uint64_t size,
                         struct refusal *refusal);

struct ip_address {
    sa_family_t family;
    union {
        struct in_addr v4;
        struct in6_addr v6;
    };
};

struct address_list {
    struct ip_address *items;
    size_t count;
};

bool ip_address_parse(const char *text, struct ip_address *address);

/* For a rule with no `address`: NULL if this one may be dialled, else a few words for what it is.
 * `own` has the host's addresses. */
const char *destination_bars(const struct destination *destination,
                             const struct ip_address *address, const struct address_list *own);
