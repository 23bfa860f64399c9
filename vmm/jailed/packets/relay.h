/* The bytes of one connection, between its TCP end and its stream to the dialling half. A
 * connection to the gateway's own DNS port has no stream, and is answered here. */
#pragma once

#include "jailed/packets/stack.h"

struct relay {
    struct tcp_end tcp;
    int stream; /* or -1 */
    bool is_dns;

    /* What is known of the stream, which is watched by edge. */
    bool is_readable;
    bool is_full;
    bool end_is_near; /* the dialling half has written its last */
    bool is_deaf;     /* it reads no more, so what the guest sends is dropped */

    bool has_ended; /* all for the guest has been sent */
    bool is_shut;   /* all from the guest has been passed on */
};

/* `events` are epoll's. */
void relay_note(struct relay *relay, uint32_t events);
void relay_from_guest(struct relay *relay);
bool relay_has_more_for_guest(const struct relay *relay);
/* Sends at most about `budget` bytes, and says how many. It leaves the FIN to its caller. */
size_t relay_to_guest(struct relay *relay, size_t budget);
