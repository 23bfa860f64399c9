/* Leads a loopback port to one that a sandbox exposes. */
#pragma once

#include "host/control/connection.h"

/* More wait in the socket's backlog, and leave the sandbox room for commands. */
enum { CONNECTIONS_MAX = 128 };

struct forwarder {
    bool anyone, json;
    const char *name, *expose;
    int listener;
    struct connection lease; /* closes when the sandbox ends */
    struct connection connections[CONNECTIONS_MAX];
    size_t count;
};

/* Prints the address, and returns once the sandbox has ended. A port of 0 is any. */
bool forward(struct forwarder *forwarder, uint32_t port, struct error *error);
