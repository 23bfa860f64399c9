/* The policy as the dialling half holds it, with what changes as the sandbox runs. */
#pragma once

#include <openssl/types.h>

#include "lib/policy/network.h"
#include "lib/protocol/gateway.h"

struct live_rule {
    const struct egress_rule *declared;
    int32_t index;
    bool is_strict;
    bool is_closed;
    uint64_t sent;
    char *ca;                  /* PEM, or empty */
    X509_STORE *trusted;       /* by its `ca`, if the gateway ends its TLS */
    struct string_list masked; /* the forms of its secrets */
};

struct live_secret {
    const struct policy_secret *declared;
    const struct live_rule *rule;
    char *placeholder;
    char *value;
};

/* The arrays run parallel to those of `network`. */
struct plan {
    struct network_policy network;
    struct live_rule *rules;
    struct live_secret *secrets;
    char *proxy_credentials; /* or empty */
    uint8_t authority_key[GATEWAY_CA_KEY_SIZE];
};

bool plan_decode(struct cursor bytes, struct plan *plan);
void plan_free(struct plan *plan);

/* How much more may be sent by it. */
static inline uint64_t rule_allowance(const struct live_rule *rule)
{
    uint64_t limit = rule->declared->send;
    return !limit ? UINT64_MAX : limit > rule->sent ? limit - rule->sent : 0;
}
