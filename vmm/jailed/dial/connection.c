#include "jailed/dial/connection.h"

#include <stdio.h>
#include <string.h>

#include "jailed/dial/other_half.h"
#include "jailed/dial/report.h"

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
