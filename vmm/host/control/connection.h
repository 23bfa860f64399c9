/* One connection to a sandbox's control socket: lines of JSON, and descriptors beside them.
 * docs/control.md has the protocol. */
#pragma once

#include <jansson.h>

#include "lib/base/buffer.h"
#include "lib/base/loop.h"

enum { CONTROL_VERSION = 1, CONTROL_FDS_MAX = 8, CONTROL_LINE_MAX = 16 * 1024 * 1024 };

struct descriptor_set {
    int fds[CONTROL_FDS_MAX];
    size_t count;
};

struct connection {
    int fd;
    struct buffer incoming, outgoing;
    size_t searched; /* how much of `incoming` has no newline */
    struct descriptor_set received, unsent;
    bool lost_descriptors; /* some were sent that this process had no room for */
    bool closed;           /* nothing more will arrive, though whole lines may still be waiting */
};

#define AUTO_CONNECTION __attribute__((cleanup(connection_close)))
#define NO_CONNECTION ((struct connection){.fd = -1, .closed = true})

/* Takes ownership of `fd`. */
struct connection connection_open(int fd);
void connection_close(struct connection *connection);
void descriptor_set_close(struct descriptor_set *set);

/* Takes ownership of `message`. Whatever is in `unsent` goes with it. */
void connection_send(struct connection *connection, json_t *message);
void connection_watch(const struct connection *connection, struct turn *turn);
void connection_advance(struct connection *connection, const struct turn *turn);
/* The next whole line, or NULL. One that is not a JSON object comes as JSON's null. */
json_t *connection_receive(struct connection *connection);
/* Waits for the next line. NULL if the peer leaves first. */
json_t *connection_await(struct connection *connection);
