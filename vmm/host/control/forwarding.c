#include "host/control/forwarding.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "host/control/client.h"
#include "host/control/registry.h"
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

static bool request(const struct forwarder *forwarder, struct connection *connection,
                    const char *kind, json_t *fields, int fd, struct error *error)
{
    if (forwarder->name)
        return control_request(connection, forwarder->name, kind, fields, &fd, fd >= 0, error);
    json_auto_t *owned = fields;
    *connection = connection_open(socket_connect_in(forwarder->folder, ENTRY_SOCKET));
    return control_send(connection, kind, owned, &fd, fd >= 0, error);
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
    if (!request(forwarder, connection, "connect",
                 json_pack("{so}", "expose", json_text(forwarder->expose)), fd, &error)) {
        say("%s", error.message);
        connection_close(connection);
    }
}

void forwarder_serve(struct forwarder *forwarder)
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

json_t *forwarder_announce(struct forwarder *forwarder, const char *address, struct error *error)
{
    json_t *fields = json_pack("{so ss so*}", "expose", json_text(forwarder->expose), "address",
                               address, "anyone", forwarder->anyone ? json_true() : NULL);
    if (forwarder->name)
        return control_ask(&forwarder->lease, forwarder->name, "forward", fields, error);
    return request(forwarder, &forwarder->lease, "forward", fields, -1, error)
               ? connection_await(&forwarder->lease)
               : NULL;
}

bool forward(struct forwarder *forwarder, uint32_t port, struct error *error)
{
    forwarder->listener = listen_on_loopback(&port, error);
    if (forwarder->listener < 0)
        return false;
    AUTO_FREE char *address = heap_format("127.0.0.1:%u", port);
    json_auto_t *answer = forwarder_announce(forwarder, address, error);
    if (!answer ||
        !(forwarder->json
              ? print_json(json_pack("{ss si sO sO}", "address", address, "port", (int)port,
                                     "expose", json_object_get(answer, "expose"), "guest_port",
                                     json_object_get(answer, "port")),
                           error)
              : print_line(address, error)))
        return false;
    forwarder_serve(forwarder);
    return true;
}
