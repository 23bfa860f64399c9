/* The wire to the guest, and the replies that take no state to make.
 *
 * A guest that is slow or paused loses nothing. As its queue grows the gateway first stops taking
 * data for it from streams and peers, and then stops reading its frames, each of which may draw a
 * reply. The rest of the queue holds what one turn can add. */
#pragma once

#include "jailed/packets/packet.h"
#include "jailed/packets/port.h"

/* What the streams together, and the peers together, may queue in one turn. */
enum { WIRE_TURN_SHARE = 256 << 10 };

extern struct port wire;

bool wire_takes_data(void);
bool wire_takes_replies(void);

/* Queues a frame, for the caller to fill in with an IPv4 packet. NULL if there is no room. */
uint8_t *wire_add_packet(size_t size);

void reply_to_arp(uint32_t asker, uint32_t sought);
void reply_to_ping(const struct packet *ping);
void reply_by_udp(const struct packet *request, const void *bytes, size_t size);
/* `code` is one of ICMP's for a destination that cannot be reached. */
void reply_unreachable(const struct packet *packet, uint8_t code);
/* For a segment that belongs to no connection. */
void reply_with_reset(uint32_t guest, const struct segment *segment);
