#include "jailed/dial/arrival.h"

#include "jailed/dial/ending.h"
#include "jailed/dial/exchange.h"
#include "jailed/dial/response.h"
#include "jailed/dial/scheduler.h"
#include "jailed/dial/tape.h"
#include "jailed/dial/tunnel.h"
#include "lib/base/descriptor.h"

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
    if (is_allowed && tapes_mode() != RECORDING_NONE && protocol != PROTOCOL_TLS &&
        protocol != PROTOCOL_HTTP)
        is_allowed =
            refuse(&refusal, DENIED_UNRECORDED,
                   "a recording has only HTTP, which [egress %s] does not read on port %u; give it "
                   "`protocol = tls` or `http`",
                   connection->destination.rule->declared->name, connection->destination.port);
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
