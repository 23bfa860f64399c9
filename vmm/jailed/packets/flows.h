/* The flows between the guest and its peers that have been seen, so that each is logged once. The
 * table has a fixed size. A flow that it forgets is logged again; none goes unlogged for want of
 * room. */
#pragma once

#include "jailed/packets/packet.h"

enum { FLOW_SETS = 2048, FLOW_WAYS = 4 };

struct flows {
    struct flow {
        uint64_t key;
        uint32_t first_sequence;
    } sets[FLOW_SETS][FLOW_WAYS]; /* in each, the latest first */
};

/* Notes a packet in either direction, and says whether it begins a flow. */
bool flows_note(struct flows *flows, size_t peer, const struct packet *packet, bool from_guest);
