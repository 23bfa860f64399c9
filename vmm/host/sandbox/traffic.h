/* The gateway's events, as the audit log and the user get them. A guest could make them without
 * end, so each kind has a quota, and all together have one; past it they are counted, and the
 * counts are logged. */
#pragma once

#include "host/audit/log.h"
#include "host/sandbox/kernel_log.h"
#include "lib/base/loop.h"
#include "lib/policy/network.h"
#include "lib/protocol/gateway.h"

enum { TRAFFIC_RECORDS_MAX = 1000000 };

struct traffic {
    const struct network_policy *network;
    struct audit_log *audit;
    int64_t spent_until[GATEWAY_EVENT_KINDS]; /* when each kind's quota will be whole again */
    json_t *floods;                           /* those not yet logged, by kind, denial and rule */
    int64_t floods_due, flood_interval;
    uint64_t logged; /* records of events and of floods */
    json_t *denials; /* the first few that differ, with their counts */
    uint64_t other_denials;
    log_listener *listener; /* if set, it gets a line for each denial that is logged */
    void *context;
};

struct traffic traffic_open(const struct network_policy *network, struct audit_log *audit);
void traffic_close(struct traffic *traffic);

/* The event's strings are ended, and its numbers are in range. */
bool traffic_record(struct traffic *traffic, const struct gateway_event *event,
                    struct error *error);
void traffic_watch(const struct traffic *traffic, struct turn *turn);
/* Logs the counts of floods: if `now`, or else if they have waited long enough. */
bool traffic_flush(struct traffic *traffic, bool now, struct error *error);

/* The result's `denials`. Adds a line about each to `warnings`. */
json_t *traffic_summarise(const struct traffic *traffic, json_t *warnings);
