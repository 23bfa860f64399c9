#include "jailed/dial/ending.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>

#include "jailed/dial/hello.h"
#include "jailed/dial/http_fields.h"
#include "jailed/dial/http_head.h"
#include "jailed/dial/other_half.h"
#include "jailed/dial/report.h"
#include "jailed/dial/response.h"
#include "jailed/dial/scheduler.h"
#include "jailed/dial/tls.h"
#include "lib/base/descriptor.h"

/* A client that is still sending reads its answer only afterwards, and would lose it to a reset. */
#define LINGER_LIMIT (30 * SECOND)

enum { ALERT_FATAL = 2, ALERT_ACCESS_DENIED = 49, ALERT_INTERNAL_ERROR = 80 };

/* An abrupt close also drops what the kernel has not sent yet. */
static void close_upstream(struct connection *connection, const char *why, bool is_abrupt)
{
    AUTO_CLOSE int fd = side_release(&connection->upstream, scheduler_poller());
    if (fd >= 0 && is_abrupt)
        setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    descriptor_close(&fd);
    if (connection->dialling)
        connection->free_dialling(connection);
    if (!connection->is_announced)
        return;
    struct gateway_event event = connection_event(connection, GATEWAY_CLOSE, why);
    event.sent = connection->sent;
    event.received = connection->received;
    report(&event);
    connection->is_announced = false;
}

static void stop_reading(struct connection *connection)
{
    if (connection->exchange || connection->http2)
        connection->free_reading(connection);
    buffer_free(&connection->websocket.masker.held);
}

static bool close_guest(struct connection *connection, bool is_abrupt)
{
    stop_reading(connection);
    AUTO_CLOSE int stream = side_release(&connection->guest, scheduler_poller());
    if (is_abrupt)
        other_half_reset(connection->id, descriptor_take(&stream));
    free(connection->denied_for);
    scheduler_retire(connection);
    return true;
}

bool connection_cut(struct connection *connection, const char *why)
{
    close_upstream(connection, why, true);
    return close_guest(connection, true);
}

static bool linger(struct connection *connection)
{
    struct side *guest = &connection->guest;
    bool has_changed = side_fill(guest, SIDE_READ_MAX);
    buffer_consume(&guest->in, guest->in.length);
    has_changed |= side_flush(guest);
    has_changed |= side_shut(guest);
    if (guest->is_shut && connection->deadline == NEVER)
        scheduler_limit(connection, LINGER_LIMIT);
    if ((guest->is_shut && guest->has_ended) || scheduler_is_overdue(connection))
        return close_guest(connection, false);
    return has_changed;
}

static bool begin_to_linger(struct connection *connection)
{
    stop_reading(connection);
    scheduler_limit(connection, 0);
    connection->step = linger;
    return true;
}

bool connection_finish(struct connection *connection)
{
    side_shut(&connection->upstream);
    close_upstream(connection, "", false);
    return begin_to_linger(connection);
}

/* Only the guest could have given a client's certificate. */
static char *with_hint(const struct connection *connection, unsigned status, const char *why)
{
    const SSL *tls = connection->upstream.tls;
    if (!*why || status != STATUS_NO_UPSTREAM || !tls || !tls_wanted_certificate(tls))
        return heap_string(why);
    return heap_format("the server asks for a client's certificate, which needs `protocol = sni` "
                       "in [egress %s]: %s",
                       connection->destination.rule->declared->name, why);
}

void connection_lose_upstream(struct connection *connection, unsigned status, const char *why)
{
    if (connection->denied_for)
        return;
    connection->denied_for = with_hint(connection, status, why);
    connection->denied_status = status;
    close_upstream(connection, connection->denied_for, false);
}

static void respond(struct connection *connection, unsigned status, const char *why)
{
    AUTO_HEAD struct http_head head = {0};
    AUTO_BUFFER struct buffer body = {0};
    response_make_own(status, why, &head, &body);
    http_head_put(&head, &connection->guest.out);
    buffer_move(&body, &connection->guest.out, connection->answers_head ? 0 : body.length);
}

bool connection_turn_away(struct connection *connection, unsigned status, const char *cause)
{
    if (connection->voice == VOICE_LATER) {
        connection_lose_upstream(connection, status, cause);
        connection->step = connection->after_dialling;
        return true;
    }
    AUTO_FREE char *why = with_hint(connection, status, cause);
    /* What was sent so far was allowed, so it may still arrive. */
    close_upstream(connection, why, false);
    if (connection->voice == VOICE_RESET)
        return close_guest(connection, true);
    if (connection->voice == VOICE_RESPONSE) {
        respond(connection, status, why);
    } else {
        uint8_t kind = status == STATUS_NO_UPSTREAM ? ALERT_INTERNAL_ERROR : ALERT_ACCESS_DENIED;
        const uint8_t alert[] = {TLS_ALERT, 3, 3, 0, 2, ALERT_FATAL, kind};
        buffer_add(&connection->guest.out, alert, sizeof alert);
    }
    return begin_to_linger(connection);
}

bool connection_fail_upstream(struct connection *connection, const char *format, ...)
{
    struct error why;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why.message, sizeof why.message, format, arguments);
    va_end(arguments);
    return connection_turn_away(connection, STATUS_NO_UPSTREAM, why.message);
}

void connection_report_denial(const struct connection *connection, const struct refusal *refusal)
{
    /* One connection is denied once. */
    if (connection->denied_for)
        return;
    struct gateway_event event = connection_event(connection, GATEWAY_DENIED, refusal->why.message);
    event.denial = refusal->denial;
    report(&event);
}

bool connection_refuse(struct connection *connection, const struct refusal *refusal)
{
    connection_report_denial(connection, refusal);
    return connection_turn_away(connection, STATUS_DENIED, refusal->why.message);
}

void connections_cut(const struct live_rule *rule, const char *why)
{
    for (struct connection *each = scheduler_first(), *next; each; each = next) {
        next = TAILQ_NEXT(each, among_all);
        if (!rule || each->destination.rule == rule)
            connection_cut(each, why);
    }
}
