/* A side is read only while the other takes what it is given, so a slow reader holds up its writer.
 * What is left to pile up is bounded by each stream's window: see http2_streams.c. */
#include "jailed/dial/http2.h"

#include "jailed/dial/ending.h"
#include "jailed/dial/http2_state.h"
#include "jailed/dial/response.h"
#include "jailed/dial/scheduler.h"

enum {
    QUEUED_FRAMES_MAX = 1000, /* for a peer that sends, and does not read the answers */
    CONNECTION_WINDOW = 16 * 1024 * 1024,
};

static void http2_free(struct connection *connection)
{
    struct http2 *http2 = connection->http2;
    http2_session_close(&http2->guest);
    http2_session_close(&http2->upstream);
    http2_streams_free(http2);
    free(http2);
    connection->http2 = NULL;
}

void http2_say_goodbye(struct http2 *http2)
{
    nghttp2_session *session = http2->guest.session;
    if (!http2->has_said_goodbye)
        nghttp2_submit_goaway(session, 0, nghttp2_session_get_last_proc_stream_id(session),
                              NGHTTP2_NO_ERROR, NULL, 0);
    http2->has_said_goodbye = true;
}

static bool take_in(struct http2_end *end, const struct side *other)
{
    struct buffer *in = &end->side->in;
    if (!end->session || end->has_fault || other->out.length > 0 ||
        nghttp2_session_get_outbound_queue_size(end->session) > QUEUED_FRAMES_MAX)
        return false;
    bool has_changed = in->length > 0 || side_fill(end->side, scheduler_read_size());
    ssize_t result =
        in->length ? nghttp2_session_mem_recv(end->session, buffer_bytes(in), in->length) : 0;
    buffer_consume(in, in->length);
    if (result < 0)
        http2_session_fail(end, result == NGHTTP2_ERR_FLOODED ? DENIED_TOO_MANY : DENIED_PROTOCOL,
                           "%s", nghttp2_strerror((int)result));
    int32_t window = nghttp2_session_get_local_window_size(end->session);
    if (window < CONNECTION_WINDOW / 2 && end->owner->stream_count > 0)
        nghttp2_submit_window_update(end->session, 0, 0, CONNECTION_WINDOW - window);
    return has_changed;
}

static bool give_out(struct http2_end *end)
{
    struct buffer *out = &end->side->out;
    bool has_changed = false;
    const uint8_t *bytes;
    for (ssize_t size; end->session && out->length < scheduler_read_size() &&
                       (size = nghttp2_session_mem_send(end->session, &bytes)) != 0;) {
        if (size < 0) {
            http2_session_fail(end, DENIED_PROTOCOL, "%s", nghttp2_strerror((int)size));
            break;
        }
        buffer_add(out, bytes, (size_t)size);
        has_changed = true;
    }
    return side_flush(end->side) || has_changed;
}

static bool is_over(const struct http2_end *end)
{
    return end->has_fault || (end->side->has_ended && end->side->in.length == 0) ||
           !(nghttp2_session_want_read(end->session) || nghttp2_session_want_write(end->session));
}

static void lose_upstream(struct http2 *http2)
{
    struct connection *connection = http2->connection;
    const struct http2_end *end = &http2->upstream;
    const char *cause = end->has_fault ? end->fault.why.message : end->side->failure;
    bool is_idle = end->has_greeted && !cause;
    for (const struct http2_stream *each = TAILQ_FIRST(&http2->streams); each;
         each = TAILQ_NEXT(each, among_all))
        is_idle &= !each->upstream_id || each->down.has_ended;
    AUTO_FREE char *why =
        is_idle ? heap_string("")
                : heap_format("cannot speak HTTP/2 with %s: %s", connection->destination.host,
                              cause ?: "the server closed the connection");
    http2_session_close(&http2->upstream);
    connection_lose_upstream(connection, STATUS_NO_UPSTREAM, why);
    http2_streams_orphan(http2);
}

static bool end_for_guest(struct http2 *http2)
{
    struct connection *connection = http2->connection;
    struct refusal *fault = &http2->guest.fault;
    if (http2->guest.has_fault) {
        error_prepend(&fault->why, "the task's HTTP/2 was cut off");
        connection_report_denial(connection, fault);
    }
    return connection_finish(connection);
}

static bool converse(struct connection *connection)
{
    struct http2 *http2 = connection->http2;
    bool has_changed = take_in(&http2->guest, &connection->upstream);
    has_changed |= take_in(&http2->upstream, &connection->guest);
    http2_streams_advance(http2);
    has_changed |= give_out(&http2->upstream);
    if (http2->upstream.session && is_over(&http2->upstream)) {
        lose_upstream(http2);
        has_changed = true;
    }
    /* Not before its streams are through, as some clients read no further. A client then knows to
     * connect again. If the server never greeted us, its first request has to learn why. */
    if (!http2->upstream.session && http2->stream_count == 0 &&
        (http2->upstream.has_greeted ||
         nghttp2_session_get_last_proc_stream_id(http2->guest.session) > 0))
        http2_say_goodbye(http2);
    has_changed |= give_out(&http2->guest);
    if (connection->guest.is_shut || (connection->guest.has_hung_up && !has_changed))
        return connection_cut(
            connection, http2->stream_count ? "the guest left before the response was whole" : "");
    if (is_over(&http2->guest) || scheduler_is_overdue(connection))
        return end_for_guest(http2);
    return has_changed;
}

bool http2_begin(struct connection *connection)
{
    if (connection->exchange)
        connection->free_reading(connection);
    connection->free_reading = http2_free;
    struct http2 *http2 = connection->http2 = heap_zeroed(sizeof *http2);
    http2->connection = connection;
    TAILQ_INIT(&http2->streams);
    http2_session_open(&http2->guest, http2, &connection->guest);
    http2->upstream.side = &connection->upstream;
    if (!connection->denied_for)
        http2_session_open(&http2->upstream, http2, &connection->upstream);
    scheduler_limit(connection, GREETING_LIMIT);
    connection->voice = VOICE_RESET;
    connection->step = converse;
    return true;
}
