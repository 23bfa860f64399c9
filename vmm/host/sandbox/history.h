/* What a sandbox has read, counted, spent and closed, as a snapshot carries it. A history is not
 * trusted, and can only take away from what the policy at hand grants. */
#pragma once

#include "host/sandbox/firing.h"

json_t *history_of(const struct tripwires *tripwires);
/* For a gateway that is about to start: narrows each rule's state by the history. Returns a bit for
 * each that is sealed. */
uint64_t history_narrow_rules(const json_t *history, const struct network_policy *network,
                              struct rule_state *rules);
/* For tripwires that have just been armed. */
void history_replay(struct tripwires *tripwires, const json_t *history);
