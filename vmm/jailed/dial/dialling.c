/* The candidates are the rule's `address`, the address that the guest gave, or what the name
 * resolves to. Each is classified and then dialled as the very same number, so there is no second
 * answer for a name server to change. IPv6 is asked for only when IPv4 has led nowhere.
 *
 * A proxy is given a name only if the policy's author chose its domain. A name that a task can
 * choose is resolved and classified here, and the proxy is given the number. */
#include "jailed/dial/dialling.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>

#include "jailed/dial/ending.h"
#include "jailed/dial/host.h"
#include "jailed/dial/proxy.h"
#include "jailed/dial/report.h"
#include "jailed/dial/resolver.h"
#include "jailed/dial/scheduler.h"
#include "jailed/dial/tls.h"
#include "lib/base/descriptor.h"
#include "lib/policy/addresses.h"

/* The shorter one is for an address that has another behind it. */
#define CONNECT_LIMIT_SHORT (4 * SECOND)
#define CONNECT_LIMIT (20 * SECOND)
#define HANDSHAKE_LIMIT (60 * SECOND)

struct dialling {
    const char *host; /* that is being reached: the destination's, or the proxy's */
    uint16_t port;
    char *asked_for; /* of the proxy, once that is what is being reached */
    struct http_head_reader answer;
    struct address_list candidates;
    size_t tried;
    sa_family_t unasked; /* the family to look up next, or AF_UNSPEC */
    struct lookup *lookup;
    /* Why there is no upstream so far. The first that is set is told. */
    const char *unreached, *barred, *unresolved;
};

static connection_step try_next;

static void dialling_free(struct connection *connection)
{
    lookup_free(connection->dialling->lookup);
    free(connection->dialling->candidates.items);
    free(connection->dialling->asked_for);
    free(connection->dialling);
    connection->dialling = NULL;
}

static bool succeed(struct connection *connection)
{
    scheduler_limit(connection, 0);
    connection->step = connection->after_dialling;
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
            "`ca` of [egress %s], or write `protocol = sni` there to leave the verifying to the "
            "task",
            destination->host, distrust, destination->rule->declared->name);
    return connection_fail_upstream(connection,
                                    "cannot speak TLS with %s: %s; check the `port` of [egress "
                                    "%s], or write `protocol = sni` there",
                                    destination->host, upstream->failure ?: "it does not answer",
                                    destination->rule->declared->name);
}

static bool secure(struct connection *connection)
{
    if (connection->destination.protocol != PROTOCOL_TLS)
        return succeed(connection);
    SSL *tls = tls_toward_upstream(&connection->destination, connection->offer.has_http2);
    if (!tls)
        return connection_fail_upstream(connection, "the gateway cannot begin TLS; try again");
    side_start_tls(&connection->upstream, tls);
    scheduler_limit(connection, HANDSHAKE_LIMIT);
    connection->step = await_handshake;
    return true;
}

static bool await_proxy(struct connection *connection)
{
    struct side *upstream = &connection->upstream;
    struct error why = {"it does not answer; check the `address` of [proxy]"};
    bool has_changed = side_flush(upstream);
    has_changed |= side_fill(upstream, HTTP_HEAD_MAX);
    enum http_result result = proxy_read_answer(&connection->dialling->answer, &upstream->in, &why);
    if (result == READ_WHOLE)
        return secure(connection);
    if (result == READ_PARTIAL && !upstream->has_ended && !scheduler_is_overdue(connection))
        return has_changed || is_abandoned(connection);
    return connection_fail_upstream(connection, "cannot reach %s port %u through the proxy: %s",
                                    connection->destination.host, connection->destination.port,
                                    why.message);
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
    if (!connection->dialling->asked_for)
        return secure(connection);
    proxy_put_request(connection->destination.plan, connection->dialling->asked_for,
                      connection->destination.port, &upstream->out);
    scheduler_limit(connection, HANDSHAKE_LIMIT);
    connection->step = await_proxy;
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
    /* So that a NAT does not forget a connection while a model thinks. */
    enum { PROBE_AFTER_SECONDS = 30 };
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){PROBE_AFTER_SECONDS}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){PROBE_AFTER_SECONDS}, sizeof(int));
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

static void aim_at(struct dialling *dialling, const char *host, uint16_t port)
{
    struct ip_address address;
    struct address_list *candidates = &dialling->candidates;
    dialling->host = host;
    dialling->port = port;
    dialling->tried = candidates->count = 0;
    dialling->barred = dialling->unresolved = NULL;
    if (ip_address_parse(host, &address))
        *ARRAY_PUSH(candidates->items, candidates->count) = address;
    else
        host_look_up(host, candidates);
    dialling->unasked = candidates->count > 0 ? AF_UNSPEC : AF_INET;
}

static void aim_at_proxy(struct connection *connection, const char *asked_for)
{
    const struct proxy *proxy = &connection->destination.plan->network.proxy;
    connection->dialling->asked_for = heap_string(asked_for);
    aim_at(connection->dialling, proxy->host, proxy->port);
}

/* What a rule spells out as an `address` or a special one is on this side of the proxy. */
static bool goes_by_proxy(const struct destination *destination, const struct ip_address *address)
{
    return destination->plan->network.proxy.host && !destination->rule->declared->dial_host &&
           !(address && address->family == AF_INET &&
             address_special_v4(ntohl(address->v4.s_addr)));
}

static void try_address(struct connection *connection, const struct ip_address *address)
{
    const struct destination *destination = &connection->destination;
    const struct egress_rule *rule = destination->rule->declared;
    struct dialling *dialling = connection->dialling;
    const char *barred = rule->dial_host || dialling->asked_for
                             ? NULL
                             : destination_bars(destination, address, host_own_addresses());
    if (barred) {
        dialling->barred = dialling->barred ?: barred;
        return;
    }
    inet_ntop(address->family, &address->v6, connection->dialled, sizeof connection->dialled);
    if (!dialling->asked_for && goes_by_proxy(destination, address)) {
        aim_at_proxy(connection, connection->dialled);
        return;
    }
    int fd = start_connecting(address, dialling->port);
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
    if (dialling->asked_for)
        return connection_fail_upstream(
            connection, "cannot reach the proxy: %s; check the `address` of [proxy]",
            dialling->unreached ?: dialling->unresolved);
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
    dialling->lookup = lookup_start(dialling->host, dialling->unasked, wake, connection);
    dialling->unasked = dialling->unasked == AF_INET ? AF_INET6 : AF_UNSPEC;
    connection->step = await_lookup;
    return true;
}

bool dialling_begin(struct connection *connection, connection_step *next)
{
    const struct destination *destination = &connection->destination;
    const struct egress_rule *rule = destination->rule->declared;
    connection->dialling = heap_zeroed(sizeof *connection->dialling);
    connection->dialling->answer.of_responses = true;
    connection->free_dialling = dialling_free;
    connection->after_dialling = next;
    if (destination->is_named && !rule_reaches_anyone(rule) && goes_by_proxy(destination, NULL))
        aim_at_proxy(connection, destination->host);
    else
        aim_at(connection->dialling, rule->dial_host ?: destination->host,
               rule->dial_port ?: destination->port);
    connection_announce(connection);
    connection->step = try_next;
    return true;
}

bool dialling_begin_ahead(struct connection *connection, connection_step *next)
{
    connection->voice = VOICE_LATER;
    connection->step = next;
    return connection->denied_for || dialling_begin(connection, next);
}
