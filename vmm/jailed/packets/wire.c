#include "jailed/packets/wire.h"

#include <net/ethernet.h>
#include <net/if_arp.h>
#include <netinet/ip_icmp.h>
#include <string.h>

#include "jailed/packets/filter.h"
#include "lib/protocol/network.h"

enum {
    ARP_SIZE = 28,
    QUOTE_MAX = 576 - IPV4_HEADER_SIZE - ICMP_HEADER_SIZE, /* RFC 1812, 4.3.2.3 */
};

static const uint8_t guest_hardware[] = NETWORK_GUEST_HARDWARE;
static const uint8_t gateway_hardware[] = NETWORK_GATEWAY_HARDWARE;

struct port wire;

bool wire_takes_data(void)
{
    return wire.queued < WIRE_TURN_SHARE / 2;
}

bool wire_takes_replies(void)
{
    return wire.queued < PORT_QUEUE_MAX / 2;
}

static uint8_t *add_frame(uint16_t type, size_t size)
{
    uint8_t *next = port_add(&wire, ETHERNET_HEADER_SIZE + size);
    if (!next)
        return NULL;
    next = mempcpy(next, guest_hardware, ETH_ALEN);
    next = mempcpy(next, gateway_hardware, ETH_ALEN);
    return put_be16(next, type);
}

uint8_t *wire_add_packet(size_t size)
{
    return add_frame(ETHERTYPE_IP, size);
}

void reply_to_arp(uint32_t asker, uint32_t sought)
{
    uint8_t *next = add_frame(ETHERTYPE_ARP, ARP_SIZE);
    if (!next)
        return;
    next = put_be16(put_be16(next, ARPHRD_ETHER), ETHERTYPE_IP);
    next = put_be16(put_be16(next, ETH_ALEN << 8 | sizeof sought), ARPOP_REPLY);
    next = put_be32(mempcpy(next, gateway_hardware, ETH_ALEN), sought);
    put_be32(mempcpy(next, guest_hardware, ETH_ALEN), asker);
}

static void send_packet(struct route route, const void *header, size_t header_size,
                        struct cursor data)
{
    size_t size = header_size + data.left;
    uint8_t *packet = wire_add_packet(IPV4_HEADER_SIZE + size);
    if (!packet)
        return;
    uint8_t *payload = packet_put_header(packet, route, size);
    cursor_copy(&data, mempcpy(payload, header, header_size), data.left);
    payload_put_checksum(payload, size, route);
}

static struct route from_gateway(const struct packet *request, uint8_t protocol)
{
    return (struct route){NETWORK_GATEWAY, request->route.source, protocol};
}

void reply_to_ping(const struct packet *ping)
{
    const uint8_t header[4] = {ICMP_ECHOREPLY};
    struct cursor rest = ping->payload;
    cursor_part(&rest, sizeof header);
    send_packet(from_gateway(ping, IPPROTO_ICMP), header, sizeof header, rest);
}

void reply_by_udp(const struct packet *request, const void *bytes, size_t size)
{
    uint8_t header[UDP_HEADER_SIZE] = {0};
    uint8_t *next = put_be16(put_be16(header, request->destination_port), request->source_port);
    put_be16(next, (uint16_t)(sizeof header + size));
    send_packet(from_gateway(request, IPPROTO_UDP), header, sizeof header,
                cursor_over(bytes, size));
}

void reply_unreachable(const struct packet *packet, uint8_t code)
{
    const uint8_t header[ICMP_HEADER_SIZE] = {ICMP_DEST_UNREACH, code};
    struct cursor quote = packet->whole;
    if (quote.left > QUOTE_MAX)
        quote.left = QUOTE_MAX;
    if (packet_may_draw_error(packet))
        send_packet(from_gateway(packet, IPPROTO_ICMP), header, sizeof header, quote);
}

/* RFC 9293, 3.10.7.1. */
void reply_with_reset(uint32_t guest, const struct segment *segment)
{
    if (segment->flags & TH_RST)
        return;
    bool has_ack = segment->flags & TH_ACK;
    uint32_t length =
        (uint32_t)segment->data_size + !!(segment->flags & TH_SYN) + !!(segment->flags & TH_FIN);
    uint8_t header[TCP_HEADER_SIZE] = {0};
    uint8_t *next = put_be16(put_be16(header, segment->ends.port), segment->ends.guest_port);
    next = put_be32(next, has_ack ? segment->acknowledged : 0);
    next = put_be32(next, has_ack ? 0 : segment->sequence + length);
    put_be16(next, TCP_HEADER_SIZE / 4 << 12 | TH_RST | (has_ack ? 0 : TH_ACK));
    send_packet((struct route){segment->ends.address, guest, IPPROTO_TCP}, header, sizeof header,
                cursor_over("", 0));
}
