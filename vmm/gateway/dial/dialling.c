/* The candidates are the rule's `address`, the address that the guest gave, or what the name
 * resolves to. Each is classified and then dialled as the very same number, so there is no second
 * answer for a name server to change. IPv6 is asked for only when IPv4 has led nowhere. */
#include "gateway/dial/dialling.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>

#include "base/descriptor.h"
#include "gateway/dial/ending.h"
#include "gateway/dial/host.h"
#include "gateway/dial/report.h"
#include "gateway/dial/resolver.h"
#include "gateway/dial/scheduler.h"
#include "gateway/dial/tls.h"

/* The shorter one is for an address that has another behind it. */
#define CONNECT_LIMIT_SHORT (4 * SECOND)
#define CONNECT_LIMIT (20 * SECOND)
#define HANDSHAKE_LIMIT (60 * SECOND)

struct dialling {
    connection_step *next;
    struct address_list candidates;
    size_t tried;
    sa_family_t unasked; /* the family to look up next, or AF_UNSPEC */
    struct lookup *lookup;
    /* Why there is no upstream so far. The first that is set is told. */
    const char *unreached, *barred, *unresolved;
};

static connection_step try_next;

void dialling_free(struct connection *connection)
{
    if (!connection->dialling)
        return;
    lookup_free(connection->dialling->lookup);
    free(connection->dialling->candidates.items);
    free(connection->dialling);
    connection->dialling = NULL;
}

static bool succeed(struct connection *connection)
{
    scheduler_limit(connection, 0);
    connection->step = connection->dialling->next;
    dialling_free(connection);
    return true;
}

static bool is_abandoned(struct connection *connection)
{
    return connection->guest.has_hung_up && connection_cut(connection, "the guest gave up");
}

static bool await_handshake(struct connection *connection)
{
    const struct destination *destination = &connection->destination;
    struct side *upstream = &connection->upstream;
    if (side_shake_hands(upstream))
        return succeed(connection);
    if (!upstream->failure && !scheduler_is_overdue(connection))
        return is_abandoned(connection);
    const char *distrust = tls_distrust(upstream->tls);
    if (distrust)
        return connection_fail_upstream(
            connection,
            "cannot verify the certificate of %s: %s; if it has a CA of its own, give that as the "
            "`ca` of [egress %s]",
            destination->host, distrust, destination->rule->declared->name);
    return connection_fail_upstream(
        connection, "cannot speak TLS with %s: %s; check the `port` and `protocol` of [egress %s]",
        destination->host, upstream->failure ?: "it does not answer",
        destination->rule->declared->name);
}

static bool await_connection(struct connection *connection)
{
    struct side *upstream = &connection->upstream;
    int cause = ETIMEDOUT;
    if (upstream->may_write)
        getsockopt(upstream->fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
    else if (!scheduler_is_overdue(connection))
        return is_abandoned(connection);
    if (cause) {
        AUTO_CLOSE int fd = side_release(upstream, scheduler_poller());
        connection->dialling->unreached = strerrordesc_np(cause);
        connection->step = try_next;
        return true;
    }
    if (!connection->guest.tls)
        return succeed(connection);
    SSL *tls = tls_toward_upstream(&connection->destination);
    if (!tls)
        return connection_fail_upstream(connection, "the gateway cannot begin TLS; try again");
    side_start_tls(upstream, tls);
    scheduler_limit(connection, HANDSHAKE_LIMIT);
    connection->step = await_handshake;
    return true;
}

static int start_connecting(const struct ip_address *address, uint16_t port)
{
    struct sockaddr_in v4 = {AF_INET, htons(port), .sin_addr = address->v4};
    struct sockaddr_in6 v6 = {AF_INET6, htons(port), .sin6_addr = address->v6};
    AUTO_CLOSE int fd = socket(address->family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    /* The guest's own TCP has done any waiting that its program wanted. */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    /* The kernel lets a socket's buffers grow to megabytes. Only the first few open at once may:
     * each connection takes two descriptors, and a new one is the lowest that is free. */
    enum { ROOMY_DESCRIPTORS = 128, SMALL_BUFFER = 64 * 1024 };
    if (fd >= ROOMY_DESCRIPTORS) {
        setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){SMALL_BUFFER}, sizeof(int));
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){SMALL_BUFFER}, sizeof(int));
    }
    int result = address->family == AF_INET ? connect(fd, (struct sockaddr *)&v4, sizeof v4)
                                            : connect(fd, (struct sockaddr *)&v6, sizeof v6);
    return result == 0 || errno == EINPROGRESS ? descriptor_take(&fd) : -1;
}

static void try_address(struct connection *connection, const struct ip_address *address)
{
    const struct destination *destination = &connection->destination;
    const struct egress_rule *rule = destination->rule->declared;
    struct dialling *dialling = connection->dialling;
    const char *barred =
        rule->dial_host ? NULL : destination_bars(destination, address, host_own_addresses());
    if (barred) {
        dialling->barred = dialling->barred ?: barred;
        return;
    }
    inet_ntop(address->family, &address->v6, connection->dialled, sizeof connection->dialled);
    int fd = start_connecting(address, rule->dial_port ?: destination->port);
    if (fd < 0) {
        dialling->unreached = dialling->unreached ?: strerrordesc_np(errno);
        return;
    }
    side_open(&connection->upstream, fd, scheduler_poller());
    bool is_last = dialling->tried == dialling->candidates.count;
    scheduler_limit(connection, is_last ? CONNECT_LIMIT : CONNECT_LIMIT_SHORT);
    connection->step = await_connection;
}

static bool await_lookup(struct connection *connection)
{
    struct dialling *dialling = connection->dialling;
    struct lookup *lookup = dialling->lookup;
    if (!lookup->is_done)
        return is_abandoned(connection);
    for (size_t i = 0; i < lookup->addresses.count; i++)
        *ARRAY_PUSH(dialling->candidates.items, dialling->candidates.count) =
            lookup->addresses.items[i];
    dialling->unresolved = dialling->unresolved ?: lookup->failure;
    lookup_free(lookup);
    dialling->lookup = NULL;
    connection->step = try_next;
    return true;
}

static bool give_up(struct connection *connection)
{
    const struct destination *destination = &connection->destination;
    const struct dialling *dialling = connection->dialling;
    const char *rule = destination->rule->declared->name;
    if (dialling->unreached)
        return connection_fail_upstream(
            connection, "cannot reach %s port %u: %s; check that this host can, and [egress %s]",
            destination->host, destination->port, dialling->unreached, rule);
    if (!dialling->barred)
        return connection_fail_upstream(connection,
                                        "cannot resolve %s: %s; check that this host can",
                                        destination->host, dialling->unresolved);
    struct refusal refusal = {.denial = DENIED_ADDRESS};
    error_set(&refusal.why,
              "%s leads only to an address that is %s; to allow that, spell it out as the "
              "`address` or a `host` of [egress %s]",
              destination->host, dialling->barred, rule);
    return connection_refuse(connection, &refusal);
}

static void wake(void *connection)
{
    scheduler_wake(connection);
}

static bool try_next(struct connection *connection)
{
    struct dialling *dialling = connection->dialling;
    scheduler_limit(connection, 0);
    if (!report_is_logged(connection->ticket))
        return is_abandoned(connection);
    if (dialling->tried < dialling->candidates.count) {
        try_address(connection, &dialling->candidates.items[dialling->tried++]);
        return true;
    }
    if (dialling->unasked == AF_UNSPEC)
        return give_up(connection);
    dialling->lookup =
        lookup_start(connection->destination.host, dialling->unasked, wake, connection);
    dialling->unasked = dialling->unasked == AF_INET ? AF_INET6 : AF_UNSPEC;
    connection->step = await_lookup;
    return true;
}

bool dialling_begin(struct connection *connection, connection_step *next)
{
    const struct destination *destination = &connection->destination;
    const char *dial_host = destination->rule->declared->dial_host;
    struct dialling *dialling = connection->dialling = heap_zeroed(sizeof *dialling);
    struct address_list *candidates = &dialling->candidates;
    dialling->next = next;
    if (dial_host || !destination->is_named) {
        struct ip_address *address = ARRAY_PUSH(candidates->items, candidates->count);
        INVARIANT(ip_address_parse(dial_host ?: destination->host, address));
    } else {
        host_look_up(destination->host, candidates);
        dialling->unasked = candidates->count > 0 ? AF_UNSPEC : AF_INET;
    }
    connection_announce(connection);
    connection->step = try_next;
    return true;
}
