/* One of a connection's two sockets, with its queues, and its TLS if the gateway speaks that.
 * Nothing here blocks. Each function that returns bool says whether anything changed. */
#pragma once

#include <openssl/types.h>
#include <stdbool.h>

#include "lib/base/buffer.h"

struct side {
    int fd; /* -1 if there is none */
    struct connection *owner;
    SSL *tls;
    struct buffer in, out; /* plain text */
    size_t sealed;         /* of `out`: it is in records that the socket has yet to take */
    bool may_read, may_write;
    bool has_ended;      /* nothing more will be read */
    bool lacks_goodbye;  /* its TLS ended, or is to end, without close_notify */
    bool is_shut;        /* nothing more will be written; `out` is then thrown away */
    bool has_hung_up;    /* both directions are over */
    const char *failure; /* why it ended or is shut, if not by choice */
};

/* Takes `fd`, which does not block. The poller's events, on edges, point to the side. */
void side_open(struct side *side, int fd, int poller);
void side_take_events(struct side *side, uint32_t events);
/* Frees all else, and gives the descriptor back. */
int side_release(struct side *side, int poller);

/* Adds at most `size` bytes to `in`. */
bool side_fill(struct side *side, size_t size);
bool side_flush(struct side *side);
/* Ends our direction, if `out` is empty. */
bool side_shut(struct side *side);
/* Frees the queues that are empty. */
void side_rest(struct side *side);

/* Takes `tls`. What is in `in` is the start of the handshake. */
void side_start_tls(struct side *side, SSL *tls);
/* True once the handshake is done. If it fails, `failure` is set. */
bool side_shake_hands(struct side *side);

enum { SIDE_READ_MAX = 128 * 1024 };
