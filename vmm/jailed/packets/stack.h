/* The gateway's end of the guest's TCP connections. Only stack.c knows that this is lwIP. */
#pragma once

#include "jailed/packets/packet.h"
#include "lib/base/buffer.h"
#include "lib/base/clock.h"

#define STACK_TICK (500 * MILLISECOND)

/* A SYN, kept until it may be answered. */
struct opening {
    struct ends ends;
    uint8_t header[TCP_HEADER_MAX];
    size_t header_size;
};

/* Starts zeroed, and must not move once it has accepted. */
struct tcp_end {
    struct buffer received; /* from the guest, and not yet consumed */
    bool guest_finished;    /* its FIN came */
    bool is_cut;            /* by a reset or a timeout */

    struct tcp_pcb *pcb; /* NULL before the SYN is answered, and when no segment is left to come */
    uint16_t segment_size;
    uint32_t window;
    size_t consumed;
    size_t charged;
};

void stack_start(uint32_t guest);
/* Call this every STACK_TICK while there are connections. It may cut any. */
void stack_tick(void);

/* Answers the SYN, or sets `is_cut`. */
void stack_accept(struct tcp_end *end, const struct opening *opening);
/* Only for an end that has a `pcb`. It changes the packet's bytes. */
void stack_input(struct tcp_end *end, const struct packet *packet, const struct segment *segment);
/* Drops bytes from the front of `received`, which opens the window. */
void stack_consume(struct tcp_end *end, size_t size);

/* How much may be sent now: no more than the guest has room for. */
size_t stack_room(const struct tcp_end *end);
/* No more than stack_room allowed. */
void stack_send(struct tcp_end *end, const uint8_t *bytes, size_t size);
void stack_finish(struct tcp_end *end);
/* Whether the guest has acknowledged the FIN. */
bool stack_has_finished(const struct tcp_end *end);
/* Asks a guest whose window is shut to say it again, in case its opening was lost. */
void stack_probe(struct tcp_end *end);
/* Sends what is owed now, not after a delay. */
void stack_flush(struct tcp_end *end);

void stack_free(struct tcp_end *end, bool with_reset);
