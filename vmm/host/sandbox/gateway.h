/* A sandbox's gateway, as its supervisor sees it: two helpers, their events, and the state of each
 * rule. Whatever goes wrong with it, both halves are killed, so traffic stops. */
#pragma once

#include "host/sandbox/ending.h"
#include "host/sandbox/traffic.h"
#include "lib/jail/helper.h"
#include "lib/policy/policy.h"

struct rule_state {
    bool closed;
    uint64_t sent; /* as the dialling half last told */
};

typedef void gateway_listener(void *context, const struct gateway_event *event);

enum gateway_half { HALF_PACKETS, HALF_DIAL, HALF_COUNT };

/* What starting it leaves. */
struct gateway_parts {
    struct helper halves[HALF_COUNT];
    int frames;     /* the monitor's end */
    bool ca_is_new; /* to the guest */
    struct rule_state rules[POLICY_SECTIONS_MAX];
    uint64_t sealed; /* a bit for each rule that a tripwire closed, and so for good */
    int links[GROUP_MEMBERS_MAX - 1]; /* copies of the packet half's, by which to cut them */
    size_t link_count;
};

#define NO_GATEWAY_PARTS ((struct gateway_parts){.halves = {NO_HELPER, NO_HELPER}, .frames = -1})

struct gateway {
    struct gateway_parts parts;
    const struct network_policy *network; /* NULL if the sandbox has none */
    struct ending *ending;
    bool awaited[HALF_COUNT];   /* it has not yet said that it is ready */
    char *ca;                   /* NULL unless it ends TLS */
    uint64_t ticket;            /* logged, and not yet acknowledged; or 0 */
    unsigned unanswered;        /* orders about rules */
    bool answered;              /* all of those */
    gateway_listener *listener; /* gets each event that is logged or counted */
    void *context;
    struct traffic traffic;
    bool finishing;
    bool is_killed;
};

static inline bool gateway_is_ready(const struct gateway *gateway)
{
    return !gateway->awaited[HALF_PACKETS] && !gateway->awaited[HALF_DIAL];
}

/* Takes the parts, which may be none. */
void gateway_open(struct gateway *gateway, struct gateway_parts *parts,
                  const struct network_policy *network, struct audit_log *audit,
                  struct ending *ending);
void gateway_watch(struct gateway *gateway, struct turn *turn);
void gateway_advance(struct gateway *gateway, const struct turn *turn);
/* Clears `answered` until the dialling half has done it. */
void gateway_order(struct gateway *gateway, struct gateway_order order);
/* Whether no traffic can pass that an order has forbidden. */
bool gateway_has_obeyed(const struct gateway *gateway);
/* Closes a rule for good. */
void gateway_seal_rule(struct gateway *gateway, size_t rule);
void gateway_cut_links(struct gateway *gateway);
/* What the halves have sent by now is still read, and logged. */
void gateway_kill(struct gateway *gateway);
/* That, and the sandbox must end. */
void gateway_fail(struct gateway *gateway, const struct error *error);
/* Cuts every connection, and logs the last events. */
void gateway_finish(struct gateway *gateway);
void gateway_close(struct gateway *gateway);
