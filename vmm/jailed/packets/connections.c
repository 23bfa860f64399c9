/* Theory of operation
 *
 * A SYN waits its turn to be put to the dialling half, and then for the verdict. Only an accepted
 * one reaches the stack, so a refusal looks to the guest like a closed port.
 *
 * Whatever happens to a connection (a segment, a notice, an edge on its stream, a tick) only notes
 * that and wakes it. Once a turn each that is awake is settled, which alone frees one; so a batch
 * of segments costs one write. Those with data for the guest then take turns at the wire. Streams
 * are watched through epoll, so that idle connections add nothing to the cost of a turn. */
#include "jailed/packets/connections.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include "jailed/packets/dialler.h"
#include "jailed/packets/events.h"
#include "jailed/packets/resolver.h"
#include "jailed/packets/table.h"
#include "jailed/packets/wire.h"
#include "lib/base/descriptor.h"
#include "lib/base/text.h"

enum {
    EDGES_MAX = 128,
    SEND_COST_MIN = 4096, /* so that a turn of small sends ends too */
    PROBE_TICKS = 5 * SECOND / STACK_TICK,
    LINGER_TICKS = 10 * SECOND / STACK_TICK, /* for a guest to stop sending to nobody */
};

static uint32_t guest;
static int streams;
static bool has_dialler, dialler_is_busy, dialler_has_gone;
static int64_t next_tick;

bool connections_start(uint32_t guest_address, bool with_dialler, struct error *error)
{
    guest = guest_address;
    has_dialler = with_dialler;
    stack_start(guest);
    streams = epoll_create1(EPOLL_CLOEXEC);
    return streams >= 0 || fail_errno(error, "cannot start the gateway");
}

void connections_watch(struct turn *turn)
{
    if (has_dialler)
        turn_watch(turn, GATEWAY_FD_OTHER_HALF, dialler_is_busy ? POLLIN | POLLOUT : POLLIN);
    turn_watch(turn, streams, POLLIN);
    /* Nothing is sent again to a guest that has yet to take it the first time. */
    if (queue_first(QUEUE_ALL) && !wire.is_full)
        turn_wake_at(turn, next_tick);
    if (queue_first(QUEUE_AWAKE) || (queue_first(QUEUE_SENDERS) && wire_takes_data()))
        turn_wake_at(turn, 0);
}

static void deny(struct ends ends, enum denial denial, const char *reason)
{
    struct ipv4_text address = ipv4_text(ends.address);
    event_tell_denial(denial, resolver_name_of(ends.address) ?: address.text, ends.port, "",
                      reason);
}

static struct connection *admit(struct ends ends)
{
    bool is_dns = ends.address == NETWORK_GATEWAY && ends.port == DNS_PORT;
    bool is_nobody = resolver_owns(ends.address) && !resolver_name_of(ends.address);
    if (!is_dns && (!has_dialler || is_nobody)) {
        deny(ends, DENIED_UNDECLARED,
             is_nobody ? "no link or name has this address" : "the policy has no [egress] section");
        return NULL;
    }
    struct connection *connection = table_add(ends);
    if (!connection) {
        _Static_assert(GATEWAY_CONNECTIONS_MAX == 2048, "the reason states it");
        deny(ends, DENIED_TOO_MANY,
             "the sandbox has 2048 connections open, which is its limit; close some");
        return NULL;
    }
    connection->relay.is_dns = is_dns;
    if (!is_dns)
        queue_join(QUEUE_UNASKED, connection);
    return connection;
}

static void answer(struct connection *connection)
{
    connection->is_answered = true;
    stack_accept(&connection->relay.tcp, &connection->opening);
}

void connections_input(const struct packet *packet, const struct segment *segment)
{
    bool is_syn = (segment->flags & (TH_SYN | TH_ACK | TH_RST | TH_FIN)) == TH_SYN;
    struct connection *connection = table_find(segment->ends);
    if (!connection && !(is_syn && (connection = admit(segment->ends)))) {
        reply_with_reset(guest, segment);
        return;
    }
    queue_join(QUEUE_AWAKE, connection);
    if (connection->is_answered) {
        stack_input(&connection->relay.tcp, packet, segment);
    } else if (is_syn) {
        connection->opening.header_size = segment->header.left;
        memcpy(connection->opening.header, segment->header.bytes, segment->header.left);
        if (connection->relay.is_dns)
            answer(connection);
    } else if (segment->flags & TH_RST) {
        connection->relay.tcp.is_cut = true;
    }
}

/* Room is watched only while it is wanted, or every read at the other end would wake us. */
static bool watch_stream(struct connection *connection, int operation)
{
    connection->watches_room = connection->relay.is_full;
    struct epoll_event event = {.events = EPOLLET | EPOLLIN | EPOLLRDHUP |
                                          (connection->watches_room ? EPOLLOUT : 0),
                                .data.ptr = connection};
    return epoll_ctl(streams, operation, connection->relay.stream, &event) == 0;
}

static void ask_about_unasked(void)
{
    static uint64_t last_id;
    for (struct connection *connection; (connection = queue_first(QUEUE_UNASKED));) {
        struct ends ends = connection->opening.ends;
        connection->relay.stream = dialler_ask(last_id + 1, ends, resolver_name_of(ends.address));
        dialler_is_busy = connection->relay.stream < 0 && errno == EAGAIN;
        if (dialler_is_busy)
            return;
        queue_leave(QUEUE_UNASKED, connection);
        if (connection->relay.stream >= 0)
            connection->id = ++last_id;
        if (connection->relay.stream >= 0 && watch_stream(connection, EPOLL_CTL_ADD))
            continue;
        if (errno != EPIPE && errno != ECONNRESET)
            deny(ends, DENIED_TOO_MANY,
                 "the host has no room for another connection; raise `ulimit -Hn`");
        connection->must_reset = true;
        queue_join(QUEUE_AWAKE, connection);
    }
    dialler_is_busy = false;
}

static void hear_notices(void)
{
    struct dial_notice notice;
    enum hearing heard;
    while ((heard = dialler_hear(&notice)) == HEARD_NOTICE) {
        struct connection *connection = table_find_id(notice.id);
        if (!connection || connection->relay.tcp.is_cut)
            continue;
        if (notice.verdict != DIAL_ACCEPTED)
            connection->must_reset = true;
        else if (!connection->is_answered && !connection->must_reset)
            answer(connection);
        queue_join(QUEUE_AWAKE, connection);
    }
    dialler_has_gone |= heard == HEARD_END;
}

static void hear_streams(void)
{
    struct epoll_event events[EDGES_MAX];
    int count = epoll_pwait(streams, events, EDGES_MAX, 0, NULL);
    for (int i = 0; i < count; i++) {
        struct connection *connection = events[i].data.ptr;
        relay_note(&connection->relay, events[i].events);
        queue_join(QUEUE_AWAKE, connection);
    }
}

static void drop(struct connection *connection)
{
    if (connection->must_reset && !connection->is_answered) {
        const struct opening *syn = &connection->opening;
        struct packet packet = {.route.destination = syn->ends.address,
                                .payload = cursor_over(syn->header, syn->header_size)};
        struct segment segment;
        INVARIANT(segment_read(&packet, &segment));
        reply_with_reset(guest, &segment);
    }
    stack_free(&connection->relay.tcp, connection->must_reset);
    descriptor_close(&connection->relay.stream);
    table_remove(connection);
}

static void settle(struct connection *connection)
{
    struct relay *relay = &connection->relay;
    queue_leave(QUEUE_AWAKE, connection);
    if (!connection->is_answered && relay->is_deaf)
        connection->must_reset = true;
    relay_from_guest(relay);
    /* A server's last words before a reset often say why. */
    if (connection->must_reset && wire_takes_data())
        relay_to_guest(relay, 1);
    stack_flush(&relay->tcp);
    bool is_over = connection->is_answered && !relay->tcp.pcb && relay->is_shut;
    if (is_over || connection->must_reset || relay->tcp.is_cut ||
        connection->lingered > LINGER_TICKS) {
        drop(connection);
        return;
    }
    if (relay->is_full != connection->watches_room)
        watch_stream(connection, EPOLL_CTL_MOD);
    if (relay_has_more_for_guest(relay))
        queue_join(QUEUE_SENDERS, connection);
}

static void serve_senders(void)
{
    struct connection *connection;
    for (size_t spent = 0; spent < WIRE_TURN_SHARE && (connection = queue_first(QUEUE_SENDERS));) {
        queue_leave(QUEUE_SENDERS, connection);
        size_t size = relay_to_guest(&connection->relay, WIRE_TURN_SHARE - spent);
        spent += MAX(size, SEND_COST_MIN);
        if (connection->relay.has_ended) {
            /* If it was cut, the notice was sent first, but may not have been read. */
            if (!connection->relay.is_dns)
                hear_notices();
            connection->must_reset |= dialler_has_gone;
            if (!connection->must_reset)
                stack_finish(&connection->relay.tcp);
        }
        settle(connection);
    }
}

static void tick(void)
{
    static unsigned ticks;
    bool probes = ++ticks % PROBE_TICKS == 0;
    next_tick = clock_now() + STACK_TICK;
    stack_tick();
    for (struct connection *each = queue_first(QUEUE_ALL); each;
         each = queue_next(QUEUE_ALL, each)) {
        if (probes && each->relay.is_readable)
            stack_probe(&each->relay.tcp);
        each->lingered += each->relay.is_deaf && stack_has_finished(&each->relay.tcp);
        queue_join(QUEUE_AWAKE, each);
    }
}

bool connections_run(const struct turn *turn, bool may_deliver)
{
    if (turn_ready(turn, streams, POLLIN))
        hear_streams();
    /* After the streams, so that one which has closed unanswered never had an answer coming. */
    if (has_dialler &&
        (turn_ready(turn, GATEWAY_FD_OTHER_HALF, POLLIN) || turn_ready(turn, streams, POLLIN)))
        hear_notices();
    if (queue_first(QUEUE_ALL) && !wire.is_full && clock_now() >= next_tick)
        tick();
    for (struct connection *connection; (connection = queue_first(QUEUE_AWAKE));)
        settle(connection);
    if (!dialler_is_busy || turn_ready(turn, GATEWAY_FD_OTHER_HALF, POLLOUT))
        ask_about_unasked();
    if (may_deliver)
        serve_senders();
    return !dialler_has_gone;
}

void connections_cut_all(void)
{
    for (struct connection *connection; (connection = queue_first(QUEUE_ALL));) {
        relay_from_guest(&connection->relay);
        connection->must_reset = true;
        drop(connection);
    }
}
