/* Both sides speak the same version of HTTP, so nothing is translated. For a client that offers
 * HTTP/2 the server therefore chooses, and is dialled before the client's handshake goes on. Any
 * other client's server is dialled only for a request that is allowed. */
#include "jailed/dial/interception.h"

#include "jailed/dial/dialling.h"
#include "jailed/dial/ending.h"
#include "jailed/dial/exchange.h"
#include "jailed/dial/http2.h"
#include "jailed/dial/response.h"
#include "jailed/dial/scheduler.h"
#include "jailed/dial/tape.h"
#include "jailed/dial/tls.h"

static bool await_handshake(struct connection *connection)
{
    struct side *guest = &connection->guest;
    if (side_shake_hands(guest))
        return tls_speaks_http2(guest->tls) ? http2_begin(connection) : exchange_begin(connection);
    if (guest->has_ended || scheduler_is_overdue(connection))
        return connection_cut(connection, "");
    if (!guest->failure)
        return false;
    struct refusal refusal = {.denial = DENIED_PROTOCOL};
    error_set(&refusal.why,
              "TLS with the task failed: %s; it must speak HTTP, and trust the sandbox's CA, which "
              "$SSL_CERT_FILE has. For pinned certificates or another protocol, write `protocol = "
              "sni` in [egress %s]",
              guest->failure, connection->destination.rule->declared->name);
    connection_report_denial(connection, &refusal);
    /* OpenSSL has sent the alert. */
    return connection_finish(connection);
}

static bool shake_hands(struct connection *connection)
{
    const SSL *upstream = connection->upstream.tls;
    bool is_http2 = upstream && tls_speaks_http2(upstream);
    if (connection->offer.has_http2 && !connection->offer.has_http1 && !is_http2) {
        is_http2 = true;
        connection_lose_upstream(connection, STATUS_NO_UPSTREAM,
                                 "the client speaks only HTTP/2, and the server does not");
    }
    connection->voice = VOICE_ALERT;
    SSL *tls = tls_toward_guest(&connection->destination, is_http2);
    if (!tls)
        return connection_fail_upstream(connection, "the gateway cannot make a certificate");
    side_start_tls(&connection->guest, tls);
    scheduler_limit(connection, GREETING_LIMIT);
    connection->step = await_handshake;
    return true;
}

bool interception_begin(struct connection *connection)
{
    /* A recording has only HTTP/1. */
    if (tapes_mode() != RECORDING_NONE && connection->offer.has_http2 &&
        !connection->offer.has_http1)
        return connection_refuse(
            connection,
            &(struct refusal){DENIED_UNRECORDED,
                              {"a recording has only HTTP/1, and this client speaks only HTTP/2"}});
    connection->offer.has_http2 &= tapes_mode() == RECORDING_NONE;
    return connection->offer.has_http2 ? dialling_begin_ahead(connection, shake_hands)
                                       : shake_hands(connection);
}
