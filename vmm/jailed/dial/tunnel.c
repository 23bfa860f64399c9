/* A server may answer a ClientHello by asking for another, which could name another host. So
 * nothing that follows the first is sent until the server's answer shows whether it did; if so, the
 * second is checked like the first. Only early data waits for that, by one round trip. */
#include "jailed/dial/tunnel.h"

#include "jailed/dial/dialling.h"
#include "jailed/dial/ending.h"
#include "jailed/dial/hello.h"
#include "jailed/dial/interception.h"
#include "jailed/dial/relay.h"
#include "jailed/dial/response.h"
#include "jailed/dial/scheduler.h"
#include "lib/base/text.h"

static struct cursor unread(const struct side *side)
{
    return cursor_over(buffer_bytes(&side->in), side->in.length);
}

void tunnel_begin_tcp(struct connection *connection)
{
    dialling_begin(connection, relay_begin);
}

static bool check_name(const struct destination *destination, const struct hello *hello,
                       struct refusal *refusal)
{
    if (!hello->has_name)
        return !destination->is_named ||
               refuse(refusal, DENIED_NAME,
                      "the TLS client named no server; have it send %s as its SNI",
                      destination->host);
    if (destination_is_called(destination, hello->name, hello->name_size))
        return true;
    AUTO_FREE char *name = text_escape(hello->name, hello->name_size, ESCAPE_CONTROLS);
    return refuse(refusal, DENIED_NAME,
                  "the TLS client asked for %.300s, on a connection to %s; connect to the host "
                  "that it asks for",
                  name, destination->host);
}

/* Sets `size` once a good ClientHello is at the front of the guest's queue. */
static bool await_good_hello(struct connection *connection, size_t *size)
{
    const struct destination *destination = &connection->destination;
    struct hello hello;
    struct refusal refusal = {.denial = DENIED_PROTOCOL};
    enum hello_result result = hello_read(unread(&connection->guest), &hello);
    if (result == HELLO_PARTIAL && connection->guest.has_ended)
        return connection_finish(connection);
    if (result == HELLO_PARTIAL && !scheduler_is_overdue(connection))
        return side_fill(&connection->guest, HELLO_SIZE_MAX);
    if (result == HELLO_PARTIAL)
        return connection_cut(connection, "the guest sent no ClientHello");
    if (result == HELLO_MALFORMED)
        error_set(&refusal.why,
                  "[egress %s] expects TLS on port %u, and this is no plain ClientHello; for "
                  "another protocol, set its `protocol`",
                  destination->rule->declared->name, destination->port);
    if (result == HELLO_MALFORMED || !check_name(destination, &hello, &refusal))
        return connection_refuse(connection, &refusal);
    *size = hello.size;
    connection->offer = hello.offer;
    return true;
}

static bool send_whole(struct connection *connection, size_t size, connection_step *next)
{
    struct refusal refusal;
    if (!destination_affords(&connection->destination, size, &refusal))
        return connection_refuse(connection, &refusal);
    connection_send(connection, &connection->guest.in, size);
    connection->step = next;
    return true;
}

static bool await_second_hello(struct connection *connection)
{
    bool has_changed = side_flush(&connection->upstream);
    has_changed |= relay_pass_down(connection);
    if (connection->upstream.has_ended)
        return connection_finish(connection);
    if (connection->upstream.out.length > 0)
        return has_changed;
    struct cursor bytes = unread(&connection->guest);
    struct tls_record record;
    if (tls_record_read(&bytes, &record) == HELLO_WHOLE && record.type != TLS_HANDSHAKE)
        return send_whole(connection, connection->guest.in.length - bytes.left, await_second_hello);
    size_t size = 0;
    has_changed |= await_good_hello(connection, &size);
    return size ? send_whole(connection, size, relay_begin) : has_changed;
}

static bool await_answer(struct connection *connection)
{
    struct side *guest = &connection->guest, *upstream = &connection->upstream;
    bool has_changed = side_flush(upstream);
    has_changed |= side_fill(upstream, HELLO_SIZE_MAX);
    enum hello_answer answer = hello_read_answer(unread(upstream));
    if (answer == ANSWER_RETRY) {
        connection->step = await_second_hello;
        return true;
    }
    if (answer == ANSWER_FINAL || upstream->has_ended)
        return relay_begin(connection);
    /* A client that gives up on a silent server must not leave us waiting for it. */
    if (guest->in.length < HELLO_SIZE_MAX)
        has_changed |= side_fill(guest, HELLO_SIZE_MAX);
    if (guest->has_ended && guest->in.length == 0)
        return relay_begin(connection);
    return guest->has_hung_up ? connection_cut(connection, "the guest gave up") : has_changed;
}

static bool send_hello(struct connection *connection)
{
    struct hello hello;
    INVARIANT(hello_read(unread(&connection->guest), &hello) == HELLO_WHOLE);
    return send_whole(connection, hello.size, await_answer);
}

static bool await_hello(struct connection *connection)
{
    size_t size = 0;
    bool has_changed = await_good_hello(connection, &size);
    if (size == 0)
        return has_changed;
    if (connection->destination.protocol == PROTOCOL_TLS)
        return interception_begin(connection);
    return connection->denied_for
               ? connection_turn_away(connection, STATUS_DENIED, connection->denied_for)
               : dialling_begin(connection, send_hello);
}

void tunnel_begin_tls(struct connection *connection)
{
    connection->voice = VOICE_ALERT;
    connection->step = await_hello;
}
