/* One connection of the guest's, from the packet half's request until both sockets are closed.
 *
 * It is always at some step. A step does what it can without blocking, may name the next one, and
 * returns whether anything changed; it is called again until nothing does.
 *
 *   tcp:              dial, relay
 *   sni:              ClientHello, dial, the server's answer, relay                  (tunnel.c)
 *   http:             request, dial, response, request, ...; or a WebSocket's relay  (exchange.c)
 *                     or dial, and streams                                           (http2.c)
 *   tls:              ClientHello, handshake, and on as for http (interception.c)
 */
#pragma once

#include <sys/queue.h>

#include "jailed/dial/destination.h"
#include "jailed/dial/hello.h"
#include "jailed/dial/side.h"
#include "jailed/dial/websocket.h"
#include "lib/base/clock.h"

/* For the guest to say which host it wants. */
#define GREETING_LIMIT (120 * SECOND)

typedef bool connection_step(struct connection *connection);

/* How the guest can be told of a refusal just now. */
enum voice {
    VOICE_RESET,
    VOICE_ALERT,
    VOICE_RESPONSE,
    VOICE_LATER, /* it goes on to `after_dialling` all the same, to answer a request */
};

struct connection {
    uint64_t id;
    struct destination destination;
    struct side guest, upstream;
    connection_step *step; /* NULL once it has ended */
    enum voice voice;
    bool answers_head; /* so a response has no body */
    /* If it can have no upstream, and is kept only until the guest can be told why. */
    char *denied_for;
    unsigned denied_status;
    struct offer offer; /* the guest's */

    bool is_accepted;
    bool is_announced; /* OPEN was sent, and CLOSE was not */
    uint64_t ticket;   /* its latest */
    uint64_t sent, received;
    char dialled[INET6_ADDRSTRLEN];
    struct dialling *dialling;
    connection_step *after_dialling;
    struct exchange *exchange;
    struct http2 *http2;
    struct websocket websocket;
    /* Whichever part has state in the connection says here how that is freed. */
    void (*free_dialling)(struct connection *), (*free_reading)(struct connection *);

    /* These are the scheduler's. */
    int64_t deadline;
    bool is_runnable;
    TAILQ_ENTRY(connection) among_all, among_runnable, among_timed;
};

void connection_accept(struct connection *connection);

/* An event with all that the connection knows. */
struct gateway_event connection_event(const struct connection *connection, uint32_t kind,
                                      const char *text);
/* Sends OPEN, unless that was done. */
void connection_announce(struct connection *connection);

/* These move `size` bytes from the front of `bytes` to a side's queue, and count them. The caller
 * has seen that the rule affords what is sent. */
void connection_send(struct connection *connection, struct buffer *bytes, size_t size);
void connection_deliver(struct connection *connection, struct buffer *bytes, size_t size);
/* The same, for bytes that go by another way. */
void connection_count_sent(struct connection *connection, size_t size);
