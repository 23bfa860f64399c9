/* IPv4 packets and TCP headers, read and written. Nothing here has any state. */
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "lib/base/cursor.h"

enum {
    ETHERNET_HEADER_SIZE = 14,
    IPV4_HEADER_SIZE = 20,
    TCP_HEADER_SIZE = 20,
    TCP_HEADER_MAX = 60,
    UDP_HEADER_SIZE = 8,
    ICMP_HEADER_SIZE = 8,
    DNS_PORT = 53,
};

/* The cursor's own integers are little-endian. */
uint8_t take_u8(struct cursor *cursor);
uint16_t take_be16(struct cursor *cursor);
uint32_t take_be32(struct cursor *cursor);
/* Each returns the end of what it wrote. */
uint8_t *put_be16(uint8_t *bytes, uint16_t value);
uint8_t *put_be32(uint8_t *bytes, uint32_t value);

struct route {
    uint32_t source, destination;
    uint8_t protocol;
};

/* Points into the bytes that were read. */
struct packet {
    struct cursor whole, payload;
    struct route route;
    bool has_options;
    bool is_fragment;
    bool is_later_fragment;                 /* so its payload begins with no header */
    uint16_t source_port, destination_port; /* 0 where it has none */
};

/* What names a TCP connection, given that one end is the guest. */
struct ends {
    uint32_t address;
    uint16_t port, guest_port;
};

struct segment {
    struct ends ends;
    uint32_t sequence, acknowledged;
    uint8_t flags;
    struct cursor header; /* with its options */
    size_t data_size;
};

/* False if the header is malformed, or the packet is cut short. Bytes after its end are padding. */
bool packet_read(struct cursor bytes, struct packet *packet);
/* Of a packet from the guest. */
bool segment_read(const struct packet *packet, struct segment *segment);
/* The value of one option in a TCP header; a failed cursor if there is none. */
struct cursor tcp_option(struct cursor header, uint8_t kind);

/* Returns where the payload goes. */
uint8_t *packet_put_header(uint8_t *bytes, struct route route, size_t payload_size);
/* Fills in the checksum of a whole ICMP, UDP or TCP payload. */
void payload_put_checksum(uint8_t *payload, size_t size, struct route route);

/* Whether it can be one machine's: it is not in 0/8, and not multicast or above. */
bool address_is_unicast(uint32_t address);
/* Whether it is in NETWORK_RANGE. */
bool address_is_internal(uint32_t address);

struct label {
    char text[16];
};
/* "tcp", or a number for one that has no name here. */
struct label protocol_label(uint8_t protocol);
