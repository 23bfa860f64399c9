#include "jailed/packets/filter.h"

#include <net/ethernet.h>
#include <net/if_arp.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

enum { IPV6_NEXT_HEADER_AT = 6, IPV6_HEADER_SIZE = 40, MLD2_LISTENER_REPORT = 143 };

static const char MALFORMED[] = "the packet is malformed";

/* The addresses that the peers have opposite one of the guest's; NULL if it is not the guest's. */
static const uint32_t *peers_of(const struct packets_job *job, uint32_t own)
{
    for (size_t i = 0; i < job->fixed_count; i++)
        if (job->fixed[i].own.address == own)
            return job->fixed[i].peer_addresses;
    return own == job->address ? job->peer_addresses : NULL;
}

/* Each judge gives the reason for a denial; or NULL, having set the ruling's kind. */

static const char *judge_arp(const struct packets_job *job, struct cursor arp,
                             struct ruling *ruling)
{
    bool is_for_ipv4 = take_be16(&arp) == ARPHRD_ETHER && take_be16(&arp) == ETHERTYPE_IP &&
                       take_u8(&arp) == ETH_ALEN && take_u8(&arp) == sizeof(uint32_t);
    uint16_t operation = take_be16(&arp);
    cursor_part(&arp, ETH_ALEN);
    ruling->asker = take_be32(&arp);
    cursor_part(&arp, ETH_ALEN);
    ruling->sought = take_be32(&arp);
    if (!is_for_ipv4 || arp.failed)
        return MALFORMED;
    /* A guest that takes another address is answered too, so that what it then sends is denied
     * aloud. A probe or an announcement is not: an answer would say that the address is taken. */
    bool is_question = operation == ARPOP_REQUEST && ruling->sought != job->address &&
                       ruling->asker != 0 && ruling->asker != ruling->sought;
    ruling->kind = is_question ? FRAME_ARP : FRAME_IGNORED;
    return NULL;
}

static const char *judge_ipv6(struct cursor bytes, struct ruling *ruling)
{
    struct cursor header = cursor_part(&bytes, IPV6_HEADER_SIZE);
    cursor_part(&header, IPV6_NEXT_HEADER_AT);
    uint8_t next = take_u8(&header);
    if (next == IPPROTO_HOPOPTS) {
        next = take_u8(&bytes);
        cursor_part(&bytes, (size_t)take_u8(&bytes) * 8 + 6);
    }
    uint8_t type = take_u8(&bytes);
    bool is_discovery = type >= MLD_LISTENER_QUERY && type <= ND_NEIGHBOR_ADVERT;
    if (next != IPPROTO_ICMPV6 || !(is_discovery || type == MLD2_LISTENER_REPORT))
        return "the sandbox has no IPv6";
    ruling->kind = FRAME_IGNORED;
    return NULL;
}

static bool is_icmp_error(const struct packet *packet)
{
    struct cursor icmp = packet->payload;
    uint8_t type = take_u8(&icmp);
    return packet->route.protocol == IPPROTO_ICMP &&
           (type == ICMP_DEST_UNREACH || type == ICMP_SOURCE_QUENCH || type == ICMP_REDIRECT ||
            type == ICMP_TIME_EXCEEDED || type == ICMP_PARAMETERPROB);
}

static const char *judge_for_gateway(const struct packet *packet, struct ruling *ruling)
{
    struct cursor payload = packet->payload;
    if (packet->route.protocol == IPPROTO_UDP && packet->destination_port == DNS_PORT) {
        take_be32(&payload); /* ports */
        size_t size = take_be16(&payload);
        take_be16(&payload); /* checksum */
        ruling->query = cursor_part(&payload, size - UDP_HEADER_SIZE);
        ruling->kind = FRAME_DNS;
        return payload.failed ? MALFORMED : NULL;
    }
    if (is_icmp_error(packet))
        ruling->kind = FRAME_IGNORED; /* as about an answer that nobody waited for */
    else if (packet->route.protocol == IPPROTO_ICMP && payload.left >= ICMP_HEADER_SIZE &&
             take_u8(&payload) == ICMP_ECHO)
        ruling->kind = FRAME_PING;
    else
        return "the gateway answers only DNS and ping";
    return NULL;
}

static const char *judge_ipv4(const struct packets_job *job, struct cursor bytes,
                              struct ruling *ruling)
{
    const struct packet *packet = &ruling->packet;
    ruling->is_ipv4 = packet_read(bytes, &ruling->packet);
    if (!ruling->is_ipv4)
        return MALFORMED;
    struct route route = packet->route;
    if (route.protocol == IPPROTO_IGMP && IN_MULTICAST(route.destination)) {
        ruling->kind = FRAME_IGNORED;
        return NULL;
    }
    const uint32_t *peers = peers_of(job, route.source);
    if (!peers)
        return "its source is not the sandbox's own address";
    for (ruling->peer = 0; route.destination && ruling->peer < job->peer_count; ruling->peer++)
        if (route.destination == peers[ruling->peer]) {
            ruling->kind = FRAME_FOR_PEER;
            return NULL;
        }
    if (route.source != job->address)
        return "no peer on the link has this address";
    if (!address_is_unicast(route.destination) || route.destination == job->address)
        return "its destination is not one other machine";
    if (packet->is_fragment)
        return "fragments pass only over a link";
    if (packet->has_options)
        return "IP options pass only over a link";
    if (route.protocol == IPPROTO_TCP) {
        ruling->kind = FRAME_TCP;
        return segment_read(packet, &ruling->segment) ? NULL : MALFORMED;
    }
    if (route.destination == NETWORK_GATEWAY)
        return judge_for_gateway(packet, ruling);
    if (route.protocol == IPPROTO_UDP && packet->destination_port == DNS_PORT)
        return "the sandbox's only DNS server is its gateway";
    return "only TCP leaves the sandbox";
}

struct ruling filter_frame(const struct packets_job *job, struct cursor frame)
{
    struct ruling ruling = {0};
    bool too_long = frame.left > NETWORK_FRAME_MAX;
    cursor_part(&frame, 2 * ETH_ALEN);
    uint16_t type = take_be16(&frame);
    if (too_long || frame.failed)
        ruling.reason = MALFORMED;
    else if (type == ETHERTYPE_IP)
        ruling.reason = judge_ipv4(job, frame, &ruling);
    else if (type == ETHERTYPE_ARP)
        ruling.reason = judge_arp(job, frame, &ruling);
    else if (type == ETHERTYPE_IPV6)
        ruling.reason = judge_ipv6(frame, &ruling);
    else
        ruling.reason = "the frame is neither IPv4 nor ARP";
    if (ruling.reason)
        ruling.kind = FRAME_DENIED;
    return ruling;
}

bool filter_from_peer(const struct packets_job *job, size_t peer, struct cursor bytes,
                      struct packet *packet)
{
    if (bytes.left > NETWORK_MTU || !packet_read(bytes, packet))
        return false;
    const uint32_t *peers = peers_of(job, packet->route.destination);
    return peers && peers[peer] && packet->route.source == peers[peer];
}

bool packet_may_draw_error(const struct packet *packet)
{
    return address_is_unicast(packet->route.source) &&
           address_is_unicast(packet->route.destination) &&
           packet->route.destination != (NETWORK_GATEWAY | ~NETWORK_MASK) &&
           !packet->is_later_fragment && !is_icmp_error(packet);
}
