/* Turns what the monitor and the gateway see into what the policy says must follow.
 *
 * The monitor stops the guest's CPUs at a watched read, and holds the read. It goes on only when
 * the event is logged and every rule that it closes has been cut, or never. */
#pragma once

#include "base/loop.h"
#include "protocol/gateway.h"
#include "supervisor/outcome.h"
#include "supervisor/tally.h"
#include "supervisor/watch.h"

struct sandbox;

struct tripwires {
    struct tripwire_policy imposed; /* by ceilings */
    struct tally tally;
    struct watch watch;
    uint64_t watched; /* a bit for each input whose reads are still told apart */
    int64_t close_by; /* while an alarm waits for the gateway */
    bool closed_all;
    enum fate fate; /* the worst so far; from FATE_KILL on, `outcome` is set */
    bool fate_is_met;
    struct outcome outcome;
    const char *decisive; /* the name of the tripwire that gave it; NULL for a default */
    char *snapshot;       /* the path of what a freeze kept */
    json_t *fired;        /* the fields of each `tripwire` record */
};

#define NO_TRIPWIRES ((struct tripwires){.watch = NO_WATCH})

/* Before the gateway starts: takes on the policy's and the ceilings' tripwires, and checks that
 * they can be enforced. */
bool tripwires_prepare(struct sandbox *sandbox, struct error *error);
/* Once the input disk is there: watches it, and acts on what a snapshot had read or counted. */
bool tripwires_arm(struct sandbox *sandbox, struct error *error);
void tripwires_close(struct tripwires *tripwires);
/* Whether the monitor must be able to stop the guest and wait. */
bool tripwires_need_orders(const struct tripwires *tripwires);

void tripwires_watch(const struct sandbox *sandbox, struct turn *turn);
/* Answers the monitor, and kills or freezes if that is due. */
void tripwires_advance(struct sandbox *sandbox);
/* A gateway_listener, whose context is the sandbox. */
void tripwires_hear_gateway(void *context, const struct gateway_event *event);
/* The guest's word that it tried to reach `what` so many times. */
void tripwires_hear_attempt(struct sandbox *sandbox, const char *what, uint32_t count);
