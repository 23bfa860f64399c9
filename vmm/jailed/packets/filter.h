/* The frame filter: what is to become of each frame, from its bytes alone. Nothing else in the
 * gateway sees a frame before this has. */
#pragma once

#include "jailed/packets/packet.h"
#include "lib/protocol/gateway.h"

struct ruling {
    enum {
        FRAME_DENIED,
        FRAME_IGNORED, /* the chatter of an ordinary guest */
        FRAME_ARP,
        FRAME_PING,
        FRAME_DNS,
        FRAME_TCP,
        FRAME_FOR_PEER,
    } kind;
    const char *reason; /* of a denial */
    bool is_ipv4;       /* whether `packet` is set */
    struct packet packet;
    struct segment segment; /* of FRAME_TCP */
    struct cursor query;    /* of FRAME_DNS */
    size_t peer;            /* of FRAME_FOR_PEER */
    uint32_t asker, sought; /* of FRAME_ARP */
};

struct ruling filter_frame(const struct packets_job *job, struct cursor frame);
/* Whether what a peer sent is for the guest to see. */
bool filter_from_peer(const struct packets_job *job, size_t peer, struct cursor bytes,
                      struct packet *packet);
/* Whether ICMP may report on it: RFC 1122, 3.2.2. */
bool packet_may_draw_error(const struct packet *packet);
