/* Leads a loopback port to one that a sandbox exposes. */
#pragma once

#include "host/control/connection.h"

/* More wait in the socket's backlog, and leave the sandbox room for commands. */
enum { CONNECTIONS_MAX = 128 };

struct forwarder {
    bool anyone, json;
    const char *name, *expose;
    int folder; /* with no name: where the sandbox's socket is */
    int listener;
    struct connection lease; /* closes when the sandbox ends */
    struct connection connections[CONNECTIONS_MAX];
    size_t count;
};

/* Prints the address, and returns once the sandbox has ended. A port of 0 is any. */
bool forward(struct forwarder *forwarder, uint32_t port, struct error *error);

/* The two halves of that, for one that has a listener of its own. The first returns the
 * supervisor's answer, or NULL. */
json_t *forwarder_announce(struct forwarder *forwarder, const char *address, struct error *error);
void forwarder_serve(struct forwarder *forwarder);
