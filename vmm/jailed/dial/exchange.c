/* One request is on its way at a time. The next is not looked at until both its body and its
 * response are through, so a pipelined request is judged like any other, and a refusal takes its
 * right place among the responses. Within an exchange the two bodies flow at once.
 *
 * The guest's connection has one upstream connection, and ends when that does, so a client sees
 * an idle connection close just as it would without us. */
#include "jailed/dial/exchange.h"

#include <errno.h>
#include <string.h>

#include "jailed/dial/admission.h"
#include "jailed/dial/censor.h"
#include "jailed/dial/dialling.h"
#include "jailed/dial/ending.h"
#include "jailed/dial/http2.h"
#include "jailed/dial/http_body.h"
#include "jailed/dial/http_fields.h"
#include "jailed/dial/relay.h"
#include "jailed/dial/report.h"
#include "jailed/dial/response.h"
#include "jailed/dial/scheduler.h"
#include "jailed/dial/tape.h"

/* For a client that may be waiting for its server to speak first, as those of mail do. */
#define SILENCE_LIMIT (15 * SECOND)

struct exchange {
    struct http_head_reader requests, responses;
    struct request request;
    struct http_body request_body, response_body;
    enum http_framing framing; /* of the response, toward the guest */
    struct censor censor;
    struct tape tape;
    bool has_response; /* its final head */
    bool is_last;
    bool is_reused;
};

static connection_step await_request;

static void exchange_free(struct connection *connection)
{
    request_free(&connection->exchange->request);
    censor_free(&connection->exchange->censor);
    tape_free(&connection->exchange->tape);
    free(connection->exchange);
    connection->exchange = NULL;
}

static bool refuse_malformed(struct connection *connection, const char *problem)
{
    struct answer answer = admission_refuse_malformed(connection, problem);
    return connection_turn_away(connection, answer.status, answer.why.message);
}

static bool fail_response(struct connection *connection, const char *problem)
{
    return connection_fail_upstream(connection, "cannot pass on the response of %s: %s",
                                    connection->destination.host, problem);
}

static bool pass_request_body(struct connection *connection)
{
    struct side *guest = &connection->guest, *upstream = &connection->upstream;
    struct http_body *body = &connection->exchange->request_body;
    if (body->expects == BODY_DONE) {
        /* The server of an endless response must learn that its client has left. */
        bool has_changed = guest->in.length == 0 && side_fill(guest, scheduler_read_size());
        has_changed |= side_flush(upstream);
        return (guest->has_ended && guest->in.length == 0 && side_shut(upstream)) || has_changed;
    }
    if (upstream->out.length > 0 || upstream->is_shut)
        return side_flush(upstream);
    size_t waiting = guest->in.length;
    AUTO_BUFFER struct buffer content = {0}, framed = {0};
    const char *problem;
    enum http_result result = http_body_read(body, &guest->in, &content, &problem);
    if (result == READ_MALFORMED)
        return refuse_malformed(connection, problem);
    if (guest->in.length == waiting)
        return guest->has_ended ? connection_cut(connection, "the guest cut its request short")
                                : side_fill(guest, scheduler_read_size());
    tape_hear_request(&connection->exchange->tape, &content);
    http_body_put(body->framing, &content, result == READ_WHOLE, &framed);
    struct refusal refusal;
    if (!destination_affords(&connection->destination, framed.length, &refusal))
        return connection_refuse(connection, &refusal);
    connection_send(connection, &framed, framed.length);
    side_flush(upstream);
    return true;
}

/* The guest gets a response's end only once all of it is in the recording. */
static bool record(struct exchange *exchange, const struct buffer *content)
{
    bool is_whole = exchange->response_body.expects == BODY_DONE && !exchange->censor.has_more &&
                    exchange->request_body.expects == BODY_DONE;
    return tape_keep_body(&exchange->tape, content) &&
           (!is_whole || tape_commit(&exchange->tape, exchange->framing != FRAMING_NONE));
}

static bool fail_to_record(struct connection *connection)
{
    struct refusal refusal = {.denial = DENIED_UNRECORDED};
    error_set(&refusal.why,
              "cannot write the recording: %s; free some room, or record less than 16G",
              strerrordesc_np(errno));
    return connection_refuse(connection, &refusal);
}

static const char *begin_response(struct connection *connection, struct http_head *head)
{
    struct exchange *exchange = connection->exchange;
    enum http_framing framing = response_framing(head, connection->answers_head);
    exchange->response_body = http_body_start(head, framing);
    censor_free(&exchange->censor);
    const char *problem =
        exchange->response_body.expects == BODY_DONE
            ? NULL
            : censor_begin(&exchange->censor, &connection->destination.rule->masked, head);
    if (problem)
        return problem;
    if (exchange->censor.decoder && head->minor_version && exchange->request.head.minor_version)
        head->framing = FRAMING_CHUNKS;
    exchange->framing = response_framing(head, connection->answers_head);
    exchange->has_response = true;
    head->closes = exchange->is_last |=
        head->closes || framing == FRAMING_CLOSE || exchange->framing == FRAMING_CLOSE;
    connection->voice = VOICE_RESET;
    return NULL;
}

static bool take_response(struct connection *connection, struct http_head *head)
{
    bool switches = head->status == STATUS_SWITCHING;
    if (head->status < 100 || (switches && !(connection->exchange->request.is_websocket &&
                                             http_head_lists(head, "Upgrade", "websocket"))))
        return fail_response(connection, "it switches to another protocol");
    const char *problem = response_is_interim(head) ? NULL : begin_response(connection, head);
    if (problem)
        return fail_response(connection, problem);
    head->closes &= !response_is_interim(head);
    response_clean(head, &connection->destination.rule->masked);
    if (switches)
        http_head_add_websocket(head);
    if (!response_is_interim(head)) {
        tape_keep_head(&connection->exchange->tape, head);
        if (!record(connection->exchange, &(struct buffer){0}))
            return fail_to_record(connection);
    }
    AUTO_BUFFER struct buffer bytes = {0};
    http_head_put(head, &bytes);
    connection_deliver(connection, &bytes, bytes.length);
    return !switches || relay_begin(connection);
}

static bool pass_response_head(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    struct side *upstream = &connection->upstream;
    AUTO_HEAD struct http_head head = {0};
    const char *problem;
    enum http_result result = http_head_read(&exchange->responses, &upstream->in, &head, &problem);
    if (result == READ_PARTIAL && !upstream->has_ended)
        return side_fill(upstream, scheduler_read_size());
    /* The server closed it as idle just then. Clients know to try again, but not after a 502. */
    if (result == READ_PARTIAL && exchange->is_reused && upstream->in.length == 0)
        return connection_finish(connection);
    if (result == READ_PARTIAL)
        return fail_response(connection, upstream->failure ?: "the server closed the connection");
    return problem ? fail_response(connection, problem) : take_response(connection, &head);
}

static bool pass_response_body(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    struct http_body *body = &exchange->response_body;
    struct side *upstream = &connection->upstream;
    size_t waiting = upstream->in.length;
    AUTO_BUFFER struct buffer content = {0}, framed = {0};
    const char *problem;
    bool is_behind = exchange->censor.has_more;
    if (!is_behind && http_body_read(body, &upstream->in, &content, &problem) == READ_MALFORMED)
        return fail_response(connection, problem);
    if (!is_behind && upstream->in.length == waiting) {
        if (!upstream->has_ended)
            return side_fill(upstream, scheduler_read_size());
        if (body->framing != FRAMING_CLOSE || upstream->failure)
            return fail_response(connection, upstream->failure ?: "the server cut it short");
        body->expects = BODY_DONE;
        /* Whether such an end can be trusted is for the client to say. */
        connection->guest.lacks_goodbye = upstream->lacks_goodbye;
    }
    bool is_last = body->expects == BODY_DONE;
    if ((problem = censor_pass(&exchange->censor, &content, is_last)))
        return fail_response(connection, problem);
    if (!record(exchange, &content))
        return fail_to_record(connection);
    http_body_put(exchange->framing, &content, is_last && !exchange->censor.has_more, &framed);
    connection_deliver(connection, &framed, framed.length);
    return true;
}

/* Between responses, anything from the server means that it is done with the connection. */
static bool upstream_has_left(struct side *upstream)
{
    side_fill(upstream, 1);
    return upstream->has_ended || upstream->in.length > 0;
}

static bool pass_response(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    if (!exchange->has_response)
        return pass_response_head(connection);
    if (exchange->response_body.expects != BODY_DONE || exchange->censor.has_more)
        return pass_response_body(connection);
    if (exchange->is_last || upstream_has_left(&connection->upstream))
        return connection_finish(connection);
    if (exchange->request_body.expects != BODY_DONE || connection->upstream.out.length > 0)
        return false;
    request_free(&exchange->request);
    censor_free(&exchange->censor);
    tape_free(&exchange->tape);
    exchange->has_response = false;
    exchange->is_reused = true;
    connection->answers_head = false;
    connection->voice = VOICE_RESPONSE;
    connection->step = await_request;
    return true;
}

/* The recording stands in for the server, and what it gives is judged as a server's bytes are. */
static bool play(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    struct side *upstream = &connection->upstream;
    bool has_changed = upstream->out.length > 0;
    buffer_consume(&upstream->out, upstream->out.length);
    if (exchange->request_body.expects != BODY_DONE)
        return has_changed;
    if (!exchange->tape.is_found && !tape_find(&exchange->tape)) {
        struct refusal refusal = {.denial = DENIED_UNRECORDED};
        error_set(&refusal.why,
                  "the recording has no %.20s of %.300s like this one; record the run again",
                  exchange->request.head.method, exchange->request.path);
        return connection_refuse(connection, &refusal);
    }
    return (upstream->in.length <= HTTP_HEAD_MAX && tape_play(&exchange->tape, &upstream->in)) ||
           has_changed;
}

static bool converse(struct connection *connection)
{
    struct side *guest = &connection->guest;
    bool has_changed = pass_request_body(connection);
    if (connection->step == converse && tapes_mode() == RECORDING_REPLAYED)
        has_changed |= play(connection);
    if (connection->step == converse && guest->out.length == 0)
        has_changed |= pass_response(connection);
    /* A short body goes out with its head. */
    if (connection->step == converse && connection->exchange->has_response &&
        connection->upstream.in.length > 0 && guest->out.length < HTTP_HEAD_MAX / 4 &&
        connection->exchange->response_body.expects != BODY_DONE)
        has_changed |= pass_response_body(connection);
    if (connection->step != converse)
        return true;
    if (!has_changed && guest->out.length == 0 && connection->exchange->tape.is_found)
        return fail_response(connection, "the recording has only a part of it");
    has_changed |= side_flush(guest);
    if (guest->is_shut || (guest->has_hung_up && !has_changed))
        return connection_cut(connection, "the guest left before the response was whole");
    return has_changed;
}

static bool send_request(struct connection *connection)
{
    struct request *request = &connection->exchange->request;
    struct refusal refusal;
    if (!report_is_logged(connection->ticket))
        return false;
    /* Other connections may have spent it meanwhile. */
    if (!destination_affords(&connection->destination, request->size, &refusal))
        return connection_refuse(connection, &refusal);
    connection_count_sent(connection, request->size);
    http_head_put(&request->head, &connection->upstream.out);
    connection->step = converse;
    return true;
}

static bool take_request(struct connection *connection, const struct http_head *head)
{
    struct exchange *exchange = connection->exchange;
    struct answer answer;
    connection->answers_head = strcmp(head->method, "HEAD") == 0;
    if (!admission_take(connection, head, &exchange->request, &answer))
        return connection_turn_away(connection, answer.status, answer.why.message);
    if (tapes_mode() != RECORDING_NONE && exchange->request.is_websocket)
        return connection_refuse(
            connection,
            &(struct refusal){DENIED_UNRECORDED, {"a recording cannot hold a WebSocket"}});
    tape_begin(&exchange->tape, &connection->destination, head, &exchange->request);
    exchange->request_body = http_body_start(head, head->framing);
    exchange->is_last = head->closes || exchange->request.head.closes;
    scheduler_limit(connection, 0);
    connection->step = send_request;
    return connection->upstream.fd >= 0 || tapes_mode() == RECORDING_REPLAYED ||
           dialling_begin(connection, send_request);
}

static bool may_wait_for_greeting(const struct connection *connection)
{
    return connection->guest.tls && !connection->offer.has_any &&
           connection->destination.port != 443;
}

static bool await_request(struct connection *connection)
{
    struct side *guest = &connection->guest, *upstream = &connection->upstream;
    bool is_first = !connection->exchange->is_reused;
    /* If a server that was dialled ahead has failed, the first request learns why. */
    if (upstream_has_left(upstream) && !(is_first && upstream->failure))
        return connection_finish(connection);
    if (is_first && !guest->tls && tapes_mode() == RECORDING_NONE &&
        strncmp(buffer_text(&guest->in), HTTP2_FIRST_LINE, strlen(HTTP2_FIRST_LINE)) == 0)
        return dialling_begin_ahead(connection, http2_begin);
    AUTO_HEAD struct http_head head = {0};
    const char *problem;
    enum http_result result =
        http_head_read(&connection->exchange->requests, &guest->in, &head, &problem);
    if (result != READ_PARTIAL)
        return problem ? refuse_malformed(connection, problem) : take_request(connection, &head);
    if (side_fill(guest, scheduler_read_size()))
        return true;
    if (scheduler_is_overdue(connection) && may_wait_for_greeting(connection))
        return refuse_malformed(connection, "none came in 15 seconds");
    return (guest->has_ended || scheduler_is_overdue(connection)) && connection_finish(connection);
}

bool exchange_begin(struct connection *connection)
{
    connection->exchange = heap_zeroed(sizeof *connection->exchange);
    connection->exchange->responses.of_responses = true;
    connection->free_reading = exchange_free;
    connection->voice = VOICE_RESPONSE;
    connection->step = await_request;
    if (may_wait_for_greeting(connection))
        scheduler_limit(connection, SILENCE_LIMIT);
    return true;
}
