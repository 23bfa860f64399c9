#include "gateway/dial/connection.h"

#include <stdio.h>
#include <string.h>

#include "base/descriptor.h"
#include "gateway/dial/ending.h"
#include "gateway/dial/exchange.h"
#include "gateway/dial/other_half.h"
#include "gateway/dial/report.h"
#include "gateway/dial/response.h"
#include "gateway/dial/scheduler.h"
#include "gateway/dial/tunnel.h"

static bool has_room(int stream, struct refusal *refusal)
{
    if (scheduler_count() > GATEWAY_CONNECTIONS_MAX)
        return refuse(refusal, DENIED_TOO_MANY,
                      "a sandbox may have %d connections at once; close some",
                      GATEWAY_CONNECTIONS_MAX);
    if (stream < 0 || !descriptor_set_nonblocking(stream))
        return refuse(refusal, DENIED_TOO_MANY,
                      "the gateway is out of descriptors; raise the hard limit (ulimit -Hn)");
    return true;
}

void connection_begin(const struct plan *plan, const struct dial_request *request, int stream)
{
    struct connection *connection = heap_zeroed(sizeof *connection);
    connection->id = request->id;
    connection->guest = connection->upstream = (struct side){.fd = -1, .owner = connection};
    scheduler_add(connection);
    if (stream >= 0)
        side_open(&connection->guest, stream, scheduler_poller());

    struct refusal refusal;
    bool is_allowed = destination_decide(&connection->destination, plan, request, &refusal);
    enum rule_protocol protocol = connection->destination.protocol;
    if (!has_room(stream, &refusal) || (!is_allowed && protocol == PROTOCOL_TCP)) {
        connection_refuse(connection, &refusal);
        return;
    }
    if (protocol == PROTOCOL_TCP) {
        tunnel_begin_tcp(connection);
        return;
    }
    if (!is_allowed) {
        connection_report_denial(connection, &refusal);
        connection_lose_upstream(connection, STATUS_DENIED, refusal.why.message);
    }
    connection_accept(connection);
    scheduler_limit(connection, GREETING_LIMIT);
    if (protocol == PROTOCOL_HTTP)
        exchange_begin(connection);
    else
        tunnel_begin_tls(connection);
}

void connection_accept(struct connection *connection)
{
    other_half_accept(connection->id);
    connection->is_accepted = true;
}

struct gateway_event connection_event(const struct connection *connection, uint32_t kind,
                                      const char *text)
{
    const struct destination *destination = &connection->destination;
    struct gateway_event event = {
        .kind = kind,
        .rule = destination->rule ? destination->rule->index : GATEWAY_NO_RULE,
        .connection = connection->id,
        .port = destination->port,
    };
    snprintf(event.host, sizeof event.host, "%s", destination->host);
    snprintf(event.address, sizeof event.address, "%s", connection->dialled);
    snprintf(event.text, sizeof event.text, "%s", text);
    return event;
}

void connection_announce(struct connection *connection)
{
    INVARIANT(!connection->denied_for);
    if (connection->is_announced)
        return;
    struct gateway_event event = connection_event(connection, GATEWAY_OPEN, "");
    connection->ticket = report_ticketed(&event);
    connection->is_announced = true;
}

void connection_count_sent(struct connection *connection, size_t size)
{
    struct live_rule *rule = connection->destination.rule;
    INVARIANT(size <= rule_allowance(rule));
    rule->sent += size;
    connection->sent += size;
}

void connection_send(struct connection *connection, struct buffer *bytes, size_t size)
{
    connection_count_sent(connection, size);
    buffer_move(bytes, &connection->upstream.out, size);
}

void connection_deliver(struct connection *connection, struct buffer *bytes, size_t size)
{
    connection->received += size;
    buffer_move(bytes, &connection->guest.out, size);
}
