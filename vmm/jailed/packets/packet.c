#include "jailed/packets/packet.h"

#include <netinet/ip.h>
#include <stdio.h>

#include "lib/protocol/network.h"

enum { IPV4_CHECKSUM_AT = 10, ICMP_CHECKSUM_AT = 2, UDP_CHECKSUM_AT = 6, TCP_CHECKSUM_AT = 16 };

uint8_t take_u8(struct cursor *cursor)
{
    uint8_t value = 0;
    cursor_copy(cursor, &value, sizeof value);
    return value;
}

uint16_t take_be16(struct cursor *cursor)
{
    uint16_t value = 0;
    cursor_copy(cursor, &value, sizeof value);
    return ntohs(value);
}

uint32_t take_be32(struct cursor *cursor)
{
    uint32_t value = 0;
    cursor_copy(cursor, &value, sizeof value);
    return ntohl(value);
}

uint8_t *put_be16(uint8_t *bytes, uint16_t value)
{
    bytes[0] = (uint8_t)(value >> 8);
    bytes[1] = (uint8_t)value;
    return bytes + 2;
}

uint8_t *put_be32(uint8_t *bytes, uint32_t value)
{
    return put_be16(put_be16(bytes, (uint16_t)(value >> 16)), (uint16_t)value);
}

static uint16_t checksum(uint64_t sum, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        sum += (uint64_t)bytes[i] << (i % 2 ? 0 : 8);
    while (sum > UINT16_MAX)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    return (uint16_t)~sum;
}

static bool has_ports(uint8_t protocol)
{
    return protocol == IPPROTO_TCP || protocol == IPPROTO_UDP || protocol == IPPROTO_SCTP;
}

bool packet_read(struct cursor bytes, struct packet *packet)
{
    *packet = (struct packet){0};
    struct cursor fields = bytes;
    uint8_t first = take_u8(&fields);
    take_u8(&fields); /* type of service */
    uint16_t size = take_be16(&fields);
    take_be16(&fields); /* identification */
    uint16_t fragment = take_be16(&fields);
    take_u8(&fields); /* time to live */
    packet->route.protocol = take_u8(&fields);
    take_be16(&fields); /* checksum */
    packet->route.source = take_be32(&fields);
    packet->route.destination = take_be32(&fields);

    packet->payload = packet->whole = cursor_part(&bytes, size);
    struct cursor header = cursor_part(&packet->payload, (size_t)(first & 0xf) * 4);
    if (first >> 4 != IPVERSION || header.left < IPV4_HEADER_SIZE ||
        checksum(0, header.bytes, header.left) != 0)
        return false;

    packet->has_options = header.left > IPV4_HEADER_SIZE;
    packet->is_fragment = fragment & (IP_MF | IP_OFFMASK);
    packet->is_later_fragment = fragment & IP_OFFMASK;
    if (has_ports(packet->route.protocol) && !packet->is_later_fragment) {
        struct cursor ports = packet->payload;
        packet->source_port = take_be16(&ports);
        packet->destination_port = take_be16(&ports);
    }
    return true;
}

bool segment_read(const struct packet *packet, struct segment *segment)
{
    struct cursor fields = packet->payload, data = packet->payload;
    segment->ends.address = packet->route.destination;
    segment->ends.guest_port = take_be16(&fields);
    segment->ends.port = take_be16(&fields);
    segment->sequence = take_be32(&fields);
    segment->acknowledged = take_be32(&fields);
    segment->header = cursor_part(&data, (size_t)(take_u8(&fields) >> 4) * 4);
    segment->flags = take_u8(&fields);
    segment->data_size = data.left;
    return segment->header.left >= TCP_HEADER_SIZE;
}

struct cursor tcp_option(struct cursor header, uint8_t kind)
{
    cursor_part(&header, TCP_HEADER_SIZE);
    for (uint8_t found; (found = take_u8(&header)) != TCPOPT_EOL;) {
        if (found == TCPOPT_NOP)
            continue;
        /* A length below 2 wraps, and so fails the cursor. */
        struct cursor value = cursor_part(&header, (size_t)take_u8(&header) - 2);
        if (found == kind && !header.failed)
            return value;
    }
    return (struct cursor){.failed = true};
}

uint8_t *packet_put_header(uint8_t *bytes, struct route route, size_t payload_size)
{
    uint8_t *next = put_be16(bytes, IPVERSION << 12 | IPV4_HEADER_SIZE / 4 << 8);
    next = put_be16(next, (uint16_t)(IPV4_HEADER_SIZE + payload_size));
    next = put_be32(next, IP_DF);
    next = put_be16(next, IPDEFTTL << 8 | route.protocol);
    next = put_be16(next, 0);
    next = put_be32(put_be32(next, route.source), route.destination);
    put_be16(bytes + IPV4_CHECKSUM_AT, checksum(0, bytes, IPV4_HEADER_SIZE));
    return next;
}

void payload_put_checksum(uint8_t *payload, size_t size, struct route route)
{
    bool is_icmp = route.protocol == IPPROTO_ICMP, is_udp = route.protocol == IPPROTO_UDP;
    uint8_t *field = payload + (is_icmp  ? ICMP_CHECKSUM_AT
                                : is_udp ? UDP_CHECKSUM_AT
                                         : TCP_CHECKSUM_AT);
    uint64_t pseudo_header = (uint64_t)route.source + route.destination + route.protocol + size;
    put_be16(field, 0);
    uint16_t sum = checksum(is_icmp ? 0 : pseudo_header, payload, size);
    /* To UDP, 0 means that there is none. */
    put_be16(field, is_udp && sum == 0 ? UINT16_MAX : sum);
}

bool address_is_unicast(uint32_t address)
{
    return address >> 24 != 0 && address >> 24 < 224;
}

bool address_is_internal(uint32_t address)
{
    return (address ^ NETWORK_RANGE) >> (32 - NETWORK_RANGE_BITS) == 0;
}

struct label protocol_label(uint8_t protocol)
{
    static const struct label names[] = {[IPPROTO_ICMP] = {"icmp"},
                                         [IPPROTO_TCP] = {"tcp"},
                                         [IPPROTO_UDP] = {"udp"},
                                         [IPPROTO_SCTP] = {"sctp"}};
    if (protocol < COUNT_OF(names) && names[protocol].text[0])
        return names[protocol];
    struct label label;
    snprintf(label.text, sizeof label.text, "%u", protocol);
    return label;
}
