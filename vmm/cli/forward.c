#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/descriptor.h"
#include "base/meeting.h"
#include "base/peer.h"
#include "base/places.h"
#include "base/text.h"
#include "cli/options.h"
#include "control/client.h"
#include "control/exact.h"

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

static const struct flag flags[] = {
    {0, "anyone", NULL, "Let every user of this host connect (default: only you)", FLAG_SWITCH,
     offsetof(struct forwarder, anyone)},
    {0, "json", NULL, "Print one JSON object", FLAG_SWITCH, offsetof(struct forwarder, json)},
    {0},
};

static int listen_on_loopback(uint32_t *port, struct error *error)
{
    uint16_t taken = (uint16_t)*port;
    int fd = socket_listen_on_loopback(&taken);
    if (fd < 0) {
        error_set_errno(error, "cannot listen on 127.0.0.1:%u", *port);
        error_add_remedy(error, "; give another port, or none to get a free one");
    }
    *port = taken;
    return fd;
}

/* The supervisor gets the socket itself, so no byte of it passes through here. */
static void hand_over(struct forwarder *forwarder)
{
    AUTO_CLOSE int fd = accept4(forwarder->listener, NULL, NULL, SOCK_CLOEXEC);
    struct connection *connection = &forwarder->connections[forwarder->count];
    struct error error;
    if (fd < 0)
        return;
    if (!forwarder->anyone && !peer_is_same_user(fd)) {
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
        say("refused a connection that is another user's, or was closed at once; --anyone lets "
            "those in");
        return;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    *connection = NO_CONNECTION;
    forwarder->count++;
    if (!control_request(connection, forwarder->name, "connect",
                         json_pack("{so}", "expose", json_text(forwarder->expose)), &fd, 1,
                         &error)) {
        say("%s", error.message);
        connection_close(connection);
    }
}

static void serve(struct forwarder *forwarder)
{
    while (!forwarder->lease.closed) {
        TURN(turn);
        connection_watch(&forwarder->lease, &turn);
        turn_watch(&turn, forwarder->count < CONNECTIONS_MAX ? forwarder->listener : -1, POLLIN);
        for (size_t i = 0; i < forwarder->count; i++)
            connection_watch(&forwarder->connections[i], &turn);
        turn_wait(&turn);
        connection_advance(&forwarder->lease, &turn);
        for (size_t i = forwarder->count; i-- > 0;) {
            struct connection *connection = &forwarder->connections[i];
            connection_advance(connection, &turn);
            json_auto_t *answer = connection_receive(connection);
            const char *failure = json_string_value(json_object_get(answer, "error"));
            if (failure)
                say("%s", failure);
            if (connection->closed) {
                connection_close(connection);
                *connection = forwarder->connections[--forwarder->count];
            }
        }
        if (turn_ready(&turn, forwarder->listener, POLLIN))
            hand_over(forwarder);
    }
}

static bool forward(struct forwarder *forwarder, uint32_t port, struct error *error)
{
    forwarder->listener = listen_on_loopback(&port, error);
    if (forwarder->listener < 0)
        return false;
    AUTO_FREE char *address = heap_format("127.0.0.1:%u", port);
    json_auto_t *answer =
        control_ask(&forwarder->lease, forwarder->name, "forward",
                    json_pack("{so ss so*}", "expose", json_text(forwarder->expose), "address",
                              address, "anyone", forwarder->anyone ? json_true() : NULL),
                    error);
    if (!answer ||
        !(forwarder->json
              ? print_json(json_pack("{ss si sO sO}", "address", address, "port", (int)port,
                                     "expose", json_object_get(answer, "expose"), "guest_port",
                                     json_object_get(answer, "port")),
                           error)
              : print_line(address, error)))
        return false;
    serve(forwarder);
    return true;
}

static int forward_main(const struct invocation *invocation)
{
    AUTO_STRINGS struct string_list operands = {0};
    static struct forwarder forwarder;
    struct error error;
    uint32_t port;
    if (!flags_parse(&forward_command, invocation, &forwarder, &operands, &error))
        return refuse(&error);
    if (!parse_count(operands.items[2] ?: "0", 0, UINT16_MAX, &port)) {
        error_set(&error,
                  "%s is not a port; give a number up to 65535, which is always on 127.0.0.1",
                  operands.items[2]);
        return refuse(&error);
    }
    if (invocation->emulate) {
        say("this port is on the emulated host's own loopback; reach it with `cordon emulate -- "
            "COMMAND`");
        return run_in_emulated_host(invocation);
    }
    forwarder.name = operands.items[0];
    forwarder.expose = operands.items[1];
    return forward(&forwarder, port, &error) ? 0 : refuse(&error);
}

const struct command_spec forward_command = {
    .name = "forward",
    .usage = "[--anyone] [--json] NAME EXPOSE [PORT]",
    .summary = "Lead a loopback port to one that a sandbox's policy exposes, until either ends",
    .flags = flags,
    .operands = {2, 3},
    .run = forward_main,
};
