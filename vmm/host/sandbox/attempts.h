/* With no network device, an attempt to connect dies inside the guest, where only the agent can see
 * it. What it says is logged as the guest's word, within a quota. */
#pragma once

#include "host/audit/log.h"
#include "lib/base/cursor.h"

struct attempts {
    json_t *counts; /* of the first few hosts that differ; "" for an address, which is not known */
    uint64_t logged;
    uint64_t unlogged;
};

struct attempt {
    const char *host; /* NULL for an address */
    uint32_t count;
    char words[400];
};

/* False if the frame is malformed. The host points into it. */
bool attempt_decode(struct cursor *body, struct attempt *attempt);
bool attempts_record(struct attempts *attempts, const struct attempt *attempt,
                     struct audit_log *audit, struct error *error);
/* Logs the number that was past the quota. */
bool attempts_finish(struct attempts *attempts, struct audit_log *audit, struct error *error);
/* The result's `attempts`. Adds a line to `warnings` if there were any. */
json_t *attempts_summarise(const struct attempts *attempts, json_t *warnings);
