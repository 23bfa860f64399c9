#pragma once

#include "host/sandbox/share_server.h"

/* What a running sandbox does about its shares: their tripwires, refusals and totals. */

void shares_withdraw(struct shares *shares, struct served_share *served);

/* Before the guest hears of a share: has it watched if a tripwire waits for its reading. */
void shares_arm(struct shares *shares);

void shares_watch(const struct shares *shares, struct turn *turn);
void shares_advance(struct shares *shares, const struct turn *turn);
/* Lets a read that is held go on, once all that it closes is closed. */
void shares_answer(struct shares *shares);

/* Takes every share away, and logs what was done to each. */
void shares_finish(struct shares *shares);
/* Adds a line for each thing that was refused. */
void shares_summarise(const struct shares *shares, json_t *warnings);
