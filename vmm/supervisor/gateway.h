/* A sandbox's gateway, as its supervisor sees it: two helpers, their events, and the state of each
 * rule. Whatever goes wrong with it, both halves are killed, so traffic stops. */
#pragma once

#include "jail/spawn.h"
#include "policy/policy.h"
#include "supervisor/lineage.h"
#include "supervisor/links.h"
#include "supervisor/outcome.h"
#include "supervisor/traffic.h"

struct rule_state {
    bool closed;
    uint64_t sent; /* as the dialling half last told */
};

struct gateway_plan {
    const struct policy *policy;
    struct audit_log *audit;
    struct waivers waivers;
    struct membership *membership; /* its peers' sockets are taken */
    const struct string_list *secrets;
    const struct rule_state *rules; /* how each of the policy's rules starts */
    const struct cgroup *cgroup;
    const struct proxy *proxy; /* its credentials, if it has any, are the last of `secrets` */
    struct lineage *lineage;
};

typedef void gateway_listener(void *context, const struct gateway_event *event);

enum gateway_half { HALF_PACKETS, HALF_DIAL, HALF_COUNT };

struct gateway {
    const struct network_policy *network; /* NULL if the sandbox has none */
    struct helper halves[HALF_COUNT];
    bool awaited[HALF_COUNT]; /* it has not yet said that it is ready */
    int frames;               /* the monitor's end */
    char *ca;                 /* NULL unless it ends TLS */
    bool ca_is_new;           /* to the guest */
    struct rule_state *rules;
    uint64_t sealed;     /* a bit for each rule that a tripwire closed, and so for good */
    uint64_t ticket;     /* logged, and not yet acknowledged; or 0 */
    unsigned unanswered; /* orders about rules */
    bool answered;       /* all of those */
    int links[GROUP_MEMBERS_MAX - 1]; /* copies of the packet half's, by which to cut them */
    size_t link_count;
    gateway_listener *listener; /* gets each event that is logged or counted */
    void *context;
    struct traffic traffic;
    bool finishing;
    bool failed; /* `failure` is then how the sandbox must end */
    struct outcome failure;
};

#define NO_GATEWAY ((struct gateway){.halves = {NO_HELPER, NO_HELPER}, .frames = -1})

static inline bool gateway_is_ready(const struct gateway *gateway)
{
    return !gateway->awaited[HALF_PACKETS] && !gateway->awaited[HALF_DIAL];
}

bool gateway_start(struct gateway *gateway, const struct gateway_plan *plan, struct error *error);
void gateway_watch(struct gateway *gateway, struct turn *turn);
void gateway_advance(struct gateway *gateway, const struct turn *turn);
/* Clears `answered` until the dialling half has done it. */
void gateway_order(struct gateway *gateway, struct gateway_order order);
/* Whether no traffic can pass that an order has forbidden. */
bool gateway_has_obeyed(const struct gateway *gateway);
/* Closes a rule for good. */
void gateway_seal_rule(struct gateway *gateway, size_t rule);
/* Before gateway_start, so that gateway_cut_links needs nobody's help. */
bool gateway_keep_links(struct gateway *gateway, const struct membership *membership,
                        struct error *error);
void gateway_cut_links(struct gateway *gateway);
void gateway_fail(struct gateway *gateway, struct outcome failure);
/* Cuts every connection, and logs the last events. */
void gateway_finish(struct gateway *gateway);
void gateway_close(struct gateway *gateway);
