/* Turns what the monitor and the gateway see into what the policy says must follow.
 *
 * The monitor stops the guest's CPUs at a watched read, and holds the read. It goes on only when
 * the event is logged and every rule that it closes has been cut, or never. */
#pragma once

#include "host/sandbox/firing.h"
#include "lib/base/loop.h"
#include "lib/protocol/gateway.h"

/* Its first five members are set. Watches the input disk, and acts on what a snapshot had read or
 * counted. */
bool tripwires_arm(struct tripwires *tripwires, struct error *error);
void tripwires_close(struct tripwires *tripwires);

void tripwires_watch(const struct tripwires *tripwires, struct turn *turn);
/* These two take the monitor's alarm, and answer it unless the sandbox must end. */
void tripwires_hear_monitor(struct tripwires *tripwires);
void tripwires_answer_monitor(struct tripwires *tripwires);
/* A gateway_listener, whose context is the tripwires. */
void tripwires_hear_gateway(void *context, const struct gateway_event *event);
/* The guest's word that it tried to reach `what` so many times. */
void tripwires_hear_attempt(struct tripwires *tripwires, const char *what, uint32_t count);
