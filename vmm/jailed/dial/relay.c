#include "jailed/dial/relay.h"

#include "jailed/dial/ending.h"
#include "jailed/dial/scheduler.h"

bool relay_pass_down(struct connection *connection)
{
    struct side *guest = &connection->guest, *upstream = &connection->upstream;
    bool has_changed = guest->out.length == 0 && side_fill(upstream, scheduler_read_size());
    const struct string_list *masked = &connection->destination.rule->masked;
    AUTO_BUFFER struct buffer piece = {0};
    if (masked->count == 0) {
        buffer_move(&upstream->in, &piece, upstream->in.length);
    } else if (!websocket_mask(&connection->websocket, masked, &upstream->in, &piece)) {
        upstream->failure = "a secret could not be seen in the WebSocket's frames";
        upstream->has_ended = true;
    }
    connection_deliver(connection, &piece, piece.length);
    has_changed |= side_flush(guest);
    return (upstream->has_ended && !upstream->failure && side_shut(guest)) || has_changed;
}

static bool pass_up(struct connection *connection)
{
    struct side *guest = &connection->guest, *upstream = &connection->upstream;
    bool has_changed = false;
    if (upstream->out.length == 0 && !upstream->is_shut) {
        has_changed = guest->in.length == 0 && side_fill(guest, scheduler_read_size());
        uint64_t allowance = rule_allowance(connection->destination.rule);
        connection_send(connection, &guest->in,
                        guest->in.length < allowance ? guest->in.length : allowance);
    }
    has_changed |= side_flush(upstream);
    return (guest->has_ended && guest->in.length == 0 && side_shut(upstream)) || has_changed;
}

static bool relay(struct connection *connection)
{
    struct side *guest = &connection->guest, *upstream = &connection->upstream;
    if (!connection->is_accepted)
        connection_accept(connection);
    bool has_changed = pass_up(connection);
    struct refusal refusal;
    if (guest->in.length > 0 && upstream->out.length == 0 &&
        !destination_affords(&connection->destination, 1, &refusal))
        return connection_refuse(connection, &refusal);
    has_changed |= relay_pass_down(connection);
    if (guest->failure)
        return connection_cut(connection, "the guest reset it");
    /* A server's last words come before its reset, unless the guest is too busy sending to read. */
    if (upstream->failure && (guest->out.length == 0 ? upstream->has_ended : upstream->is_shut))
        return connection_cut(connection, upstream->failure);
    if (upstream->is_shut && !upstream->failure && (guest->is_shut || guest->has_hung_up))
        return connection_finish(connection);
    return has_changed;
}

bool relay_begin(struct connection *connection)
{
    connection->voice = VOICE_RESET;
    connection->step = relay;
    return true;
}
