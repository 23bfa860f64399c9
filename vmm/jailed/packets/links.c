#include "jailed/packets/links.h"

#include <netinet/ip_icmp.h>
#include <string.h>

#include "jailed/packets/events.h"
#include "jailed/packets/filter.h"
#include "jailed/packets/flows.h"
#include "jailed/packets/wire.h"
#include "lib/base/text.h"

static const struct packets_job *job;
static struct flows flows;
static struct peer {
    struct port port;
    uint64_t sent, received;
} peers[GROUP_MEMBERS_MAX - 1];

void links_start(const struct packets_job *given)
{
    job = given;
    for (size_t i = 0; i < job->peer_count; i++)
        port_open(&peers[i].port, PACKETS_FD_FIRST_PEER + (int)i);
}

void links_watch(struct turn *turn)
{
    for (size_t i = 0; i < job->peer_count; i++)
        port_watch(&peers[i].port, turn, wire_takes_data());
}

void links_send(size_t peer, const struct packet *packet)
{
    if (flows_note(&flows, peer, packet, true)) {
        struct gateway_event event =
            event_about(GATEWAY_LINK_FLOW, ipv4_text(packet->route.destination).text, 0);
        event.port = packet->destination_port;
        memcpy(event.method, protocol_label(packet->route.protocol).text, sizeof event.method);
        event_tell(&event);
    }
    uint8_t *bytes = port_add(&peers[peer].port, packet->whole.left);
    if (bytes) {
        memcpy(bytes, packet->whole.bytes, packet->whole.left);
        peers[peer].sent += packet->whole.left;
    } else if (peers[peer].port.fd < 0) {
        reply_unreachable(packet, ICMP_HOST_UNREACH);
    }
}

/* One that fails the filter is not logged as a denial: that would let a peer fire this sandbox's
 * tripwires. */
static void deliver(size_t peer, struct cursor received)
{
    struct packet packet;
    if (!filter_from_peer(job, peer, received, &packet))
        return;
    uint8_t *bytes = wire_add_packet(packet.whole.left);
    if (!bytes)
        return;
    memcpy(bytes, packet.whole.bytes, packet.whole.left);
    peers[peer].received += packet.whole.left;
    flows_note(&flows, peer, &packet, false);
}

void links_run(const struct turn *turn, bool may_deliver)
{
    size_t ready = 0;
    for (size_t i = 0; i < job->peer_count; i++) {
        port_flush(&peers[i].port, turn);
        ready += turn_ready(turn, peers[i].port.fd, POLLIN);
    }
    if (!may_deliver || ready == 0)
        return;
    size_t share = WIRE_TURN_SHARE / NETWORK_MTU / ready ?: 1;
    for (size_t i = 0; i < job->peer_count; i++) {
        struct cursor packets[PORT_BATCH];
        size_t count =
            port_receive(&peers[i].port, turn, packets, share < PORT_BATCH ? share : PORT_BATCH);
        for (size_t k = 0; k < count; k++)
            deliver(i, packets[k]);
    }
}

void links_finish(void)
{
    for (size_t i = 0; i < job->peer_count; i++) {
        port_flush(&peers[i].port, NULL);
        struct gateway_event event =
            event_about(GATEWAY_LINK_TOTAL, ipv4_text(job->peer_addresses[i]).text, 0);
        event.sent = peers[i].sent;
        event.received = peers[i].received;
        event_tell(&event);
    }
}
