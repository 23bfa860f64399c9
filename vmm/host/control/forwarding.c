#include "host/control/forwarding.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "host/control/client.h"
#include "lib/base/descriptor.h"
#include "lib/base/meeting.h"
#include "lib/base/peer.h"
#include "lib/base/text.h"
#include "lib/formats/json.h"
#include "lib/formats/printing.h"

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

bool forward(struct forwarder *forwarder, uint32_t port, struct error *error)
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
