/* What a sandbox's supervisor and the two halves of its gateway say to each other. All come from
 * one build, so these structures cross packet sockets as they are. IPv4 addresses are in host byte
 * order.
 *
 *   monitor --frames-- packet half --requests, and a stream for each connection-- dialling half
 *                          |  \__ packets __ the packet halves of linked sandboxes        |
 *                          \______________ events and orders: supervisor ________________/
 *
 * Each sandbox has a gateway of its own, also in a group, so no process holds two sandboxes' rules.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/protocol/network.h"

enum {
    GATEWAY_CONNECTIONS_MAX = 2048, /* to the outside, at once */
    GATEWAY_HOST_SIZE = 254,
    GATEWAY_PATH_SIZE = 2048,
    GATEWAY_CA_SIZE = 2048,
    GATEWAY_CA_KEY_SIZE = 32,
    GATEWAY_NO_RULE = -1,
};

/* The descriptors that each half starts with, beside those of lib/jail/spawn.h. */
enum {
    GATEWAY_FD_PLAN = 4,   /* a file to read from offset 0; see below */
    GATEWAY_FD_OTHER_HALF, /* a packet socket. With no [egress] there is no dialling half, and this
                              is closed */
    PACKETS_FD_FRAMES,     /* a packet socket to the monitor: an Ethernet frame in each packet */
    PACKETS_FD_FIRST_PEER, /* for each peer, a packet socket: an IPv4 packet in each packet */
};

/* Only if the dialling half `is_elsewhere`: a file with the host's addresses, a line for each. */
enum { DIAL_FD_HOST_ADDRESSES = GATEWAY_FD_OTHER_HALF + 1 };

/* Only with a recording: its file; and if it is being made, an empty one for unfinished responses.
 */
enum { DIAL_FD_RECORDING = DIAL_FD_HOST_ADDRESSES + 1, DIAL_FD_SPOOL };
enum recording_mode { RECORDING_NONE, RECORDING_MADE, RECORDING_REPLAYED };

/* A plan is in the encoding of lib/base/buffer.h, and begins with network_policy_encode.
 *
 * The packet half's goes on with the domain of the guest's host name (a string, perhaps empty), and
 * a u32 count of the names that it and its peers have, each a canonical string and a u32 address. A
 * peer is a member of the group that shares a link with this one.
 *
 * The dialling half's goes on, for each rule, with u32 closed, u64 bytes already sent and its `ca`
 * file's text (a string, perhaps empty); then with each secret's value (a string, with no control
 * characters); and then with the proxy's host, its u32 port and its USER:PASSWORD (both strings
 * perhaps empty), and the bytes of the CA's key. */
struct packets_job {
    uint32_t address; /* the guest's */
    uint32_t peer_count;
    uint32_t peer_addresses[GROUP_MEMBERS_MAX - 1];
    uint32_t fixed_count;
    struct fixed_link {
        struct fixed_address own;
        uint32_t peer_addresses[GROUP_MEMBERS_MAX - 1]; /* 0 for a peer that is not on it */
    } fixed[FIXED_ADDRESSES_MAX];
};

struct dial_job {
    enum recording_mode recording_mode;
    bool is_elsewhere; /* in a container's network namespace */
};

/* From the packet half, when the guest opens a TCP connection. One end of a new Unix stream socket
 * pair comes with it. The guest's SYN is not answered until a notice comes. The end of either
 * direction of the stream is a FIN. */
struct dial_request {
    uint64_t id;
    uint32_t address; /* as the guest gave it */
    uint16_t port;
    char
        name[GATEWAY_HOST_SIZE]; /* if the address is one that was made up for a name; else empty */
};

/* From the dialling half. A reset, which may also follow an acceptance, is sent before its stream
 * is closed, so that the guest never takes a connection that was cut for one that ended. */
struct dial_notice {
    uint64_t id;
    enum { DIAL_ACCEPTED, DIAL_RESET } verdict;
};

enum gateway_event_kind {
    /* The first from each half, once it is sealed. The dialling half's has in `text` its CA's
     * certificate, as PEM, if any rule needs one. */
    GATEWAY_READY,
    GATEWAY_FAILED, /* `text` has the cause and the remedy; the half then exits */

    GATEWAY_LOOKUP,  /* host; rule, if it is not a link's name */
    GATEWAY_OPEN,    /* connection, rule, host, port: it is allowed, and about to be dialled */
    GATEWAY_REQUEST, /* connection, rule, host, port, method, path, is_websocket */
    GATEWAY_CLOSE,   /* connection, rule, host, port, address, sent, received; `text` if it did not
                        end well */
    GATEWAY_DENIED,  /* denial, host, and where they apply connection, rule, port, and a request's
                        three; `text` explains */
    GATEWAY_MISUSE,  /* secret, connection, rule, host, port; `text` is the header's name. Nothing
                        was sent on */
    GATEWAY_LINK_FLOW,  /* the guest began a flow to a peer: host (its address), port, and `method`
                           for the IP protocol */
    GATEWAY_LINK_TOTAL, /* after ORDER_FINISH, for each peer: host, sent, received */
    GATEWAY_RULE_STATE, /* the answer to an order about a rule: rule, sent (by it, in all) */
    GATEWAY_EVENT_KINDS,
};

enum denial {
    DENIED_LOOKUP,     /* no rule or link has the name */
    DENIED_UNDECLARED, /* no rule has the host and port */
    DENIED_CLOSED,
    DENIED_BUDGET,  /* `send` */
    DENIED_ADDRESS, /* the name resolves only to special addresses */
    DENIED_NAME,    /* the TLS or HTTP name is missing, or is not the one that was dialled */
    DENIED_METHOD,
    DENIED_PATH,
    DENIED_PROTOCOL,   /* not the rule's protocol, ambiguous framing, CONNECT, a WebSocket */
    DENIED_PACKET,     /* not unfragmented IPv4 TCP; or from an address that is not the guest's */
    DENIED_TOO_MANY,   /* GATEWAY_CONNECTIONS_MAX, or another cap */
    DENIED_UNRECORDED, /* the recording lacks it, or could not hold it */
    DENIAL_COUNT,
};

/* A half sends these blocking, so none is lost; the supervisor counts floods. A packet may end just
 * after the NUL of `text`. No event ever holds a secret. */
struct gateway_event {
    uint32_t kind;
    uint32_t denial;
    int32_t rule;    /* an index, or GATEWAY_NO_RULE */
    uint32_t secret; /* an index */
    /* If not 0, the half waits for ORDER_LOGGED before it acts. OPEN and REQUEST have one. They
     * rise. */
    uint64_t ticket;
    uint64_t connection;     /* a dial_request's id, from 1; or 0 */
    uint64_t sent, received; /* the guest's bytes */
    uint16_t port;
    char host[GATEWAY_HOST_SIZE]; /* a name, or an address */
    char address[48];             /* that was dialled */
    char method[16];
    char path[GATEWAY_PATH_SIZE]; /* without its query */
    uint8_t is_websocket;
    char text[GATEWAY_CA_SIZE];
};

/* A half exits when its supervisor or the other half has gone. */
struct gateway_order {
    enum {
        ORDER_LOGGED,     /* every ticket up to this one */
        ORDER_OPEN_RULE,  /* each of these three is answered by GATEWAY_RULE_STATE */
        ORDER_CLOSE_RULE, /* after every connection by the rule is cut */
        ORDER_TELL_RULE,
        /* Cut all, send the last events, and exit. The dialling half does the same when the packet
         * half has gone, and the packet half when the monitor has. */
        ORDER_FINISH,
    } kind;
    int32_t rule;
    uint64_t ticket;
};
