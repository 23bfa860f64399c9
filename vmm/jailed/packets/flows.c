#include "jailed/packets/flows.h"

#include <string.h>

bool flows_note(struct flows *flows, size_t peer, const struct packet *packet, bool from_guest)
{
    if (packet->is_later_fragment)
        return false;
    uint64_t ours = from_guest ? packet->source_port : packet->destination_port;
    uint64_t theirs = from_guest ? packet->destination_port : packet->source_port;
    uint64_t key = (peer + 1) << 40 | (uint64_t)packet->route.protocol << 32 | ours << 16 | theirs;
    struct flow *set = flows->sets[(key * UINT64_C(0x9e3779b97f4a7c15) >> 40) % FLOW_SETS];
    size_t way = 0;
    while (way < FLOW_WAYS - 1 && set[way].key != key)
        way++;
    bool is_new = set[way].key != key;
    struct flow flow = is_new ? (struct flow){.key = key} : set[way];

    /* A later connection may have the ports of an earlier one. */
    struct segment segment;
    if (packet->route.protocol == IPPROTO_TCP && segment_read(packet, &segment) &&
        (segment.flags & (TH_SYN | TH_ACK)) == TH_SYN) {
        is_new |= flow.first_sequence != segment.sequence;
        flow.first_sequence = segment.sequence;
    }
    memmove(set + 1, set, way * sizeof *set);
    set[0] = flow;
    return is_new;
}
