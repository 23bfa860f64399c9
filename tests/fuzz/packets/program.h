/* The packet half, a turn at a time, and the far ends of its sockets. */
#pragma once

#include "../fuzz.h"
#include "lib/protocol/network.h"

#define GUEST NETWORK_FIRST_GUEST
#define PEER (NETWORK_FIRST_GUEST + 1)

extern struct far_ends {
    int wire, dialler, peer;
} far_ends;

void program_start(void);
void program_turn(void);
/* Cuts every connection. */
void program_rest(void);
/* Whether anything waits to go to the guest, or has yet to be read from a peer. */
bool program_is_busy(void);
