/* The guest's TCP connections to the outside, from the SYN to the end. */
#pragma once

#include "jailed/packets/packet.h"
#include "lib/base/loop.h"

bool connections_start(uint32_t guest, bool has_dialler, struct error *error);
void connections_watch(struct turn *turn);
void connections_input(const struct packet *packet, const struct segment *segment);
/* Reads the streams only if `may_deliver`. False when the dialling half has gone. */
bool connections_run(const struct turn *turn, bool may_deliver);
void connections_cut_all(void);
