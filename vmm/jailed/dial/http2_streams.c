/* Streams are found by their ids, and nghttp2 holds no pointer to one. So a stream can let go of
 * either side at any time, and what still arrives there is dropped.
 *
 * A sender is given the window that the receiver has given us, and a little more. A stream that its
 * reader has left alone thus holds only that little, and holds up no other. */
#include <string.h>
#include <sys/param.h>

#include "jailed/dial/admission.h"
#include "jailed/dial/ending.h"
#include "jailed/dial/http2_state.h"
#include "jailed/dial/http_fields.h"
#include "jailed/dial/http_head.h"
#include "jailed/dial/report.h"
#include "jailed/dial/response.h"
#include "jailed/dial/room.h"
#include "jailed/dial/scheduler.h"

enum { CANCELLED_AT_ONCE = 500, CANCELLED_EACH_SECOND = 25 };

/* NOLINTBEGIN(bugprone-macro-parentheses): `stream` is a name that it declares */
#define EACH_STREAM(stream, http2) \
    for (struct http2_stream *stream = TAILQ_FIRST(&(http2)->streams), *next; \
         stream && (next = TAILQ_NEXT(stream, among_all), true); stream = next)
/* NOLINTEND(bugprone-macro-parentheses) */

static bool is_guests(const struct http2_end *end)
{
    return end == &end->owner->guest;
}

static struct http2_stream *find(const struct http2_end *end, int32_t id)
{
    EACH_STREAM(stream, end->owner)
    if ((is_guests(end) ? stream->guest_id : stream->upstream_id) == id)
        return stream;
    return NULL;
}

static void leave_upstream(struct http2 *http2, struct http2_stream *stream)
{
    if (stream->upstream_id && http2->upstream.session)
        nghttp2_submit_rst_stream(http2->upstream.session, 0, stream->upstream_id, NGHTTP2_CANCEL);
    stream->upstream_id = 0;
    stream->ticket = 0;
    request_free(&stream->request);
    buffer_free(&stream->up.held);
}

static void reset(struct http2 *http2, struct http2_stream *stream, uint32_t code)
{
    if (stream->guest_id)
        nghttp2_submit_rst_stream(http2->guest.session, 0, stream->guest_id, code);
    stream->guest_id = 0;
    leave_upstream(http2, stream);
}

/* With a response of our own, if it is not too late for one. */
static void turn_away(struct http2 *http2, struct http2_stream *stream, unsigned status,
                      const char *why)
{
    if (stream->has_response || !stream->guest_id) {
        reset(http2, stream, NGHTTP2_INTERNAL_ERROR);
        return;
    }
    AUTO_HEAD struct http_head head = {0};
    leave_upstream(http2, stream);
    censor_free(&stream->censor);
    response_make_own(status, why, &head, &stream->down.held);
    stream->has_response = stream->down.has_ended = true;
    http2_session_submit(&http2->guest, stream->guest_id, &head, !stream->answers_head);
}

static void deny(struct http2 *http2, struct http2_stream *stream, const struct refusal *refusal)
{
    connection_report_denial(http2->connection, refusal);
    turn_away(http2, stream, STATUS_DENIED, refusal->why.message);
}

static void fail_response(struct http2 *http2, struct http2_stream *stream, const char *problem)
{
    struct error why;
    error_set(&why, "cannot pass on the response of %s: %s", http2->connection->destination.host,
              problem);
    turn_away(http2, stream, STATUS_NO_UPSTREAM, why.message);
}

static bool has_room(struct http2 *http2, struct http2_stream *stream, size_t more)
{
    struct refusal refusal;
    size_t held = stream->up.held.length + stream->down.held.length + stream->censored.length;
    if (room_hold(&stream->room, stream->heads_size + held + more) ||
        refuse(&refusal, DENIED_TOO_MANY,
               "the streams of HTTP/2 hold the gateway's " ROOM_TEXT "; read or close some"))
        return true;
    connection_report_denial(http2->connection, &refusal);
    reset(http2, stream, NGHTTP2_ENHANCE_YOUR_CALM);
    return false;
}

static void take_request(struct http2 *http2, struct http2_stream *stream)
{
    struct connection *connection = http2->connection;
    struct http_head *head = &http2->guest.head;
    struct answer answer;
    head->target = head->target ?: heap_string(""); /* CONNECT has none */
    stream->answers_head = head->method && strcmp(head->method, "HEAD") == 0;
    scheduler_limit(connection, 0);
    if (http2->guest.head_problem) {
        answer = admission_refuse_malformed(connection, http2->guest.head_problem);
    } else if (admission_take(connection, head, &stream->request, &answer)) {
        if (http_head_lists(head, "te", "trailers"))
            http_head_add(&stream->request.head, "te", "trailers");
        stream->ticket = connection->ticket;
        return;
    }
    turn_away(http2, stream, answer.status, answer.why.message);
}

static void take_response(struct http2 *http2, struct http2_stream *stream, bool is_last)
{
    const struct string_list *masked = &http2->connection->destination.rule->masked;
    struct http_head *head = &http2->upstream.head;
    const char *problem = http2->upstream.head_problem;
    if (!problem && head->status && !is_last && response_framing(head, stream->answers_head))
        problem = censor_begin(&stream->censor, masked, head);
    if (problem) {
        fail_response(http2, stream, problem);
        return;
    }
    response_clean(head, masked);
    if (stream->has_response) {
        stream->trailers = *head;
        stream->trailers.framing = FRAMING_NONE;
        *head = (struct http_head){0};
    } else {
        stream->has_response = !response_is_interim(head);
        http2_session_submit(&http2->guest, stream->guest_id, head, !is_last);
    }
}

/* A request's trailers are dropped, as a server might merge them into the head that was judged. */
void http2_stream_take_head(struct http2_end *end, int32_t id, bool is_first, bool is_last)
{
    struct http2 *http2 = end->owner;
    struct http2_stream *stream = is_guests(end) ? NULL : find(end, id);
    bool is_leaving =
        http2->upstream.has_greeted && (http2->has_said_goodbye || !http2->upstream.session);
    /* Beside those that the guest has open, some may have only their requests left to send. */
    if (is_first && (http2->stream_count >= (size_t)10 * HTTP2_STREAMS_MAX || is_leaving)) {
        http2_say_goodbye(http2);
        nghttp2_submit_rst_stream(end->session, 0, id, NGHTTP2_REFUSED_STREAM);
    } else if (is_first) {
        stream = heap_zeroed(sizeof *stream);
        stream->guest_id = id;
        TAILQ_INSERT_TAIL(&http2->streams, stream, among_all);
        http2->stream_count++;
    }
    if (!stream)
        return;
    stream->heads_size += MIN(end->head_size, HTTP_HEAD_MAX) + sizeof *stream;
    if (has_room(http2, stream, 0))
        is_first ? take_request(http2, stream) : take_response(http2, stream, is_last);
}

/* The flow that `end` sends. Wakes the other end's reading of it. */
static struct http2_flow *flow_from(struct http2_end *end, struct http2_stream *stream)
{
    struct http2 *http2 = end->owner;
    if (!is_guests(end))
        nghttp2_session_resume_data(http2->guest.session, stream->guest_id);
    else if (stream->upstream_id)
        nghttp2_session_resume_data(http2->upstream.session, stream->upstream_id);
    return is_guests(end) ? &stream->up : &stream->down;
}

/* A client may read its answer only when it has sent all, so what has nowhere to go is taken. */
void http2_stream_take_data(struct http2_end *end, int32_t id, const uint8_t *bytes, size_t size)
{
    struct http2_stream *stream = find(end, id);
    if (!stream || !has_room(end->owner, stream, size))
        return;
    struct http2_flow *flow = flow_from(end, stream);
    flow->has_begun = true;
    if (stream->ticket || stream->upstream_id)
        buffer_add(&flow->held, bytes, size);
}

void http2_stream_take_end(struct http2_end *end, int32_t id)
{
    struct http2_stream *stream = find(end, id);
    if (stream)
        flow_from(end, stream)->has_ended = true;
}

/* Each costs the server work that no cap on open streams bounds. */
static void count_cancelled(struct http2 *http2)
{
    int64_t now = clock_now(), cost = SECOND / CANCELLED_EACH_SECOND;
    http2->cancelled_until = MAX(http2->cancelled_until, now) + cost;
    if (http2->cancelled_until > now + CANCELLED_AT_ONCE * cost)
        http2_session_fail(&http2->guest, DENIED_TOO_MANY,
                           "it cancelled more than %d streams, and %d a second; cancel fewer",
                           CANCELLED_AT_ONCE, CANCELLED_EACH_SECOND);
}

void http2_stream_take_close(struct http2_end *end, int32_t id, uint32_t code)
{
    struct http2 *http2 = end->owner;
    struct http2_stream *stream = find(end, id);
    if (!stream)
        return;
    *(is_guests(end) ? &stream->guest_id : &stream->upstream_id) = 0;
    if (is_guests(end) && !stream->has_response)
        count_cancelled(http2);
    if (!is_guests(end) && !stream->down.has_ended)
        reset(http2, stream, code ?: NGHTTP2_INTERNAL_ERROR);
    else if (!is_guests(end) || code || !stream->up.has_ended || !stream->down.has_ended)
        leave_upstream(http2, stream);
}

static ssize_t give(struct buffer *from, bool is_last, uint8_t *bytes, size_t size, uint32_t *flags)
{
    size = MIN(size, from->length);
    memcpy(bytes, buffer_bytes(from), size);
    buffer_consume(from, size);
    if (from->length > 0)
        return (ssize_t)size;
    buffer_free(from);
    *flags |= is_last ? NGHTTP2_DATA_FLAG_EOF : 0;
    return size > 0 || is_last ? (ssize_t)size : NGHTTP2_ERR_DEFERRED;
}

static ssize_t read_request(struct http2 *http2, struct http2_stream *stream, uint8_t *bytes,
                            size_t size, uint32_t *flags)
{
    struct refusal refusal;
    size = MIN(size, stream->up.held.length);
    if (!destination_affords(&http2->connection->destination, size, &refusal)) {
        deny(http2, stream, &refusal);
        return NGHTTP2_ERR_DEFERRED;
    }
    connection_count_sent(http2->connection, size);
    return give(&stream->up.held, stream->up.has_ended, bytes, size, flags);
}

static ssize_t read_response(struct http2 *http2, struct http2_stream *stream, uint8_t *bytes,
                             size_t size, uint32_t *flags)
{
    struct http2_flow *down = &stream->down;
    struct censor *censor = &stream->censor;
    while (stream->censored.length == 0 && !stream->is_censored_whole &&
           (censor->has_more || down->held.length > 0 || down->has_ended)) {
        if (!censor->has_more)
            buffer_move(&down->held, &stream->censored, MIN(down->held.length, HTTP2_WINDOW_FIRST));
        bool is_last = down->has_ended && down->held.length == 0;
        const char *problem = censor_pass(censor, &stream->censored, is_last);
        if (problem) {
            fail_response(http2, stream, problem);
            return NGHTTP2_ERR_DEFERRED;
        }
        stream->is_censored_whole = is_last && !censor->has_more;
    }
    ssize_t given = give(&stream->censored, stream->is_censored_whole, bytes, size, flags);
    http2->connection->received += (size_t)MAX(given, 0);
    if (*flags & NGHTTP2_DATA_FLAG_EOF && stream->trailers.field_count > 0) {
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        http2_session_submit(&http2->guest, stream->guest_id, &stream->trailers, false);
    }
    return given;
}

/* A stream that has let go has its reset on the way. */
ssize_t http2_stream_read(struct http2_end *end, int32_t id, uint8_t *bytes, size_t size,
                          uint32_t *flags)
{
    struct http2_stream *stream = find(end, id);
    if (!stream)
        return NGHTTP2_ERR_DEFERRED;
    return (is_guests(end) ? read_response : read_request)(end->owner, stream, bytes, size, flags);
}

/* Without TLS, only its greeting shows that the server will not read our frames as HTTP/1. */
static void send_request(struct http2 *http2, struct http2_stream *stream)
{
    struct connection *connection = http2->connection;
    struct refusal refusal;
    if (!report_is_logged(stream->ticket) ||
        !(connection->upstream.tls || http2->upstream.has_greeted))
        return;
    if (!destination_affords(&connection->destination, stream->request.size, &refusal)) {
        deny(http2, stream, &refusal);
        return;
    }
    connection_count_sent(connection, stream->request.size);
    int32_t id = http2_session_submit(&http2->upstream, 0, &stream->request.head,
                                      stream->up.has_begun || !stream->up.has_ended);
    request_free(&stream->request);
    stream->ticket = 0;
    stream->upstream_id = MAX(id, 0);
    if (id < 0) {
        reset(http2, stream, NGHTTP2_REFUSED_STREAM);
        http2_say_goodbye(http2);
    }
}

static void widen_window(const struct http2_flow *flow, const struct http2_end *source,
                         int32_t source_id, const struct http2_end *sink, int32_t sink_id)
{
    if (!source_id || !flow->has_begun || flow->has_ended)
        return;
    int64_t given = !sink_id
                        ? 0
                        : MIN(nghttp2_session_get_stream_remote_window_size(sink->session, sink_id),
                              nghttp2_session_get_remote_window_size(sink->session));
    int64_t wanted =
        MIN(MAX(given, 0) + HTTP2_WINDOW_FIRST, HTTP2_WINDOW_MAX) - (int64_t)flow->held.length;
    int64_t open = nghttp2_session_get_stream_local_window_size(source->session, source_id);
    if (open >= 0 && open < wanted / 2)
        nghttp2_submit_window_update(source->session, 0, source_id, (int32_t)(wanted - open));
}

static void discard(struct http2 *http2, struct http2_stream *stream)
{
    TAILQ_REMOVE(&http2->streams, stream, among_all);
    http2->stream_count--;
    room_hold(&stream->room, 0);
    request_free(&stream->request);
    censor_free(&stream->censor);
    http_head_free(&stream->trailers);
    buffer_free(&stream->up.held);
    buffer_free(&stream->down.held);
    buffer_free(&stream->censored);
    free(stream);
}

void http2_streams_advance(struct http2 *http2)
{
    EACH_STREAM(stream, http2)
    {
        if (stream->ticket)
            send_request(http2, stream);
        widen_window(&stream->up, &http2->guest, stream->guest_id, &http2->upstream,
                     stream->upstream_id);
        widen_window(&stream->down, &http2->upstream, stream->upstream_id, &http2->guest,
                     stream->guest_id);
        if (!stream->guest_id && !stream->upstream_id)
            discard(http2, stream);
        else
            has_room(http2, stream, 0);
    }
}

void http2_streams_orphan(struct http2 *http2)
{
    const struct connection *connection = http2->connection;
    EACH_STREAM(stream, http2)
    {
        if (stream->ticket && http2->upstream.has_greeted)
            reset(http2, stream, NGHTTP2_REFUSED_STREAM);
        else if (!stream->down.has_ended)
            turn_away(http2, stream, connection->denied_status, connection->denied_for);
        leave_upstream(http2, stream);
    }
}

void http2_streams_free(struct http2 *http2)
{
    EACH_STREAM(stream, http2)
    discard(http2, stream);
}
