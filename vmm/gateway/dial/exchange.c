/* One request is on its way at a time. The next is not looked at until both its body and its
 * response are through, so a pipelined request is judged like any other, and a refusal takes its
 * right place among the responses. Within an exchange the two bodies flow at once.
 *
 * The guest's connection has one upstream connection, and ends when that does, so a client sees
 * an idle connection close just as it would without us. */
#include "gateway/dial/exchange.h"

#include <stdio.h>
#include <string.h>

#include "gateway/dial/dialling.h"
#include "gateway/dial/ending.h"
#include "gateway/dial/http_body.h"
#include "gateway/dial/mask.h"
#include "gateway/dial/report.h"
#include "gateway/dial/request.h"
#include "gateway/dial/response.h"
#include "gateway/dial/scheduler.h"
#include "gateway/dial/secrets.h"

struct exchange {
    struct http_head_reader requests, responses;
    struct request request; /* until it is sent */
    struct http_body request_body, response_body;
    struct masker masker;
    bool has_response; /* its final head */
    bool is_last;
    bool is_reused;
};

static connection_step await_request;

void exchange_free(struct connection *connection)
{
    if (!connection->exchange)
        return;
    request_free(&connection->exchange->request);
    buffer_free(&connection->exchange->masker.held);
    free(connection->exchange);
    connection->exchange = NULL;
}

static bool refuse_malformed(struct connection *connection, const char *problem)
{
    struct refusal refusal = {.denial = DENIED_PROTOCOL};
    error_set(&refusal.why,
              "the request is not plain HTTP/1.1: %s; correct it, or for another protocol set the "
              "`protocol` of [egress %s]",
              problem, connection->destination.rule->declared->name);
    connection_report_denial(connection, &refusal, "");
    return connection_turn_away(connection, STATUS_MALFORMED, refusal.why.message);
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
    http_body_put(body, &content, result == READ_WHOLE, &framed);
    struct refusal refusal;
    if (!destination_affords(&connection->destination, framed.length, &refusal))
        return connection_refuse(connection, &refusal);
    connection_send(connection, &framed, framed.length);
    side_flush(upstream);
    return true;
}

static bool pass_response_head(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    struct side *upstream = &connection->upstream;
    const struct string_list *masked = &connection->destination.rule->masked;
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
    enum http_framing framing = response_framing(&head, connection->answers_head);
    if (problem || (problem = response_problem(&head, framing, masked)))
        return fail_response(connection, problem);
    if (!response_is_interim(&head)) {
        exchange->has_response = true;
        exchange->is_last |= head.closes || framing == FRAMING_CLOSE;
        exchange->response_body = http_body_start(framing, head.length);
        connection->voice = VOICE_RESET;
    }
    AUTO_BUFFER struct buffer bytes = {0};
    response_put(&bytes, &head, masked, exchange->has_response && exchange->is_last);
    connection_deliver(connection, &bytes, bytes.length);
    return true;
}

static bool pass_response_body(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    struct http_body *body = &exchange->response_body;
    struct side *upstream = &connection->upstream;
    size_t waiting = upstream->in.length;
    AUTO_BUFFER struct buffer content = {0}, framed = {0};
    const char *problem;
    if (http_body_read(body, &upstream->in, &content, &problem) == READ_MALFORMED)
        return fail_response(connection, problem);
    if (upstream->in.length == waiting) {
        if (!upstream->has_ended)
            return side_fill(upstream, scheduler_read_size());
        if (body->framing != FRAMING_CLOSE || upstream->failure)
            return fail_response(connection, upstream->failure ?: "the server cut it short");
        body->expects = BODY_DONE;
        /* Whether such an end can be trusted is for the client to say. */
        connection->guest.lacks_goodbye = upstream->lacks_goodbye;
    }
    bool is_last = body->expects == BODY_DONE;
    mask_stream(&connection->destination.rule->masked, &exchange->masker, &content, is_last);
    http_body_put(body, &content, is_last, &framed);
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
    if (exchange->response_body.expects != BODY_DONE)
        return pass_response_body(connection);
    if (exchange->is_last || upstream_has_left(&connection->upstream))
        return connection_finish(connection);
    if (exchange->request_body.expects != BODY_DONE || connection->upstream.out.length > 0)
        return false;
    exchange->has_response = false;
    exchange->is_reused = true;
    connection->answers_head = false;
    connection->voice = VOICE_RESPONSE;
    connection->step = await_request;
    return true;
}

static bool converse(struct connection *connection)
{
    struct side *guest = &connection->guest;
    bool has_changed = pass_request_body(connection);
    if (connection->step == converse && guest->out.length == 0)
        has_changed |= pass_response(connection);
    if (connection->step != converse)
        return true;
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
    if (!destination_affords(&connection->destination, request->head.length, &refusal))
        return connection_refuse(connection, &refusal);
    connection_send(connection, &request->head, request->head.length);
    request_free(request);
    connection->step = converse;
    return true;
}

static bool refuse_misuse(struct connection *connection, const struct misuse *misuse)
{
    struct gateway_event event = connection_event(connection, GATEWAY_MISUSE, misuse->header);
    event.secret = (uint32_t)(misuse->secret - connection->destination.plan->secrets);
    report(&event);
    AUTO_FREE char *why = heap_format("the secret %s is not for %s; send it only by [egress %s]",
                                      misuse->secret->declared->name, connection->destination.host,
                                      misuse->secret->declared->egress);
    return connection_turn_away(connection, STATUS_DENIED, why);
}

static bool take_request(struct connection *connection, const struct http_head *head)
{
    struct exchange *exchange = connection->exchange;
    struct misuse misuse;
    struct refusal refusal;
    connection->answers_head = strcmp(head->method, "HEAD") == 0;
    if (secrets_find_misuse(&connection->destination, head, &misuse))
        return refuse_misuse(connection, &misuse);
    if (connection->denied_for)
        return connection_turn_away(connection, STATUS_DENIED, connection->denied_for);
    if (!request_admit(&connection->destination, head, &exchange->request, &refusal)) {
        connection_report_denial(connection, &refusal, head->method);
        return connection_turn_away(connection, STATUS_DENIED, refusal.why.message);
    }
    exchange->request_body = http_body_start(head->framing, head->length);
    exchange->is_last = exchange->request.is_last;
    scheduler_limit(connection, 0);
    if (exchange->is_reused)
        connection->step = send_request;
    else
        dialling_begin(connection, send_request);
    struct gateway_event event =
        connection_event(connection, GATEWAY_REQUEST, exchange->request.path);
    snprintf(event.method, sizeof event.method, "%s", head->method);
    connection->ticket = report_ticketed(&event);
    return true;
}

static bool await_request(struct connection *connection)
{
    struct side *guest = &connection->guest;
    if (upstream_has_left(&connection->upstream))
        return connection_finish(connection);
    AUTO_HEAD struct http_head head = {0};
    const char *problem;
    switch (http_head_read(&connection->exchange->requests, &guest->in, &head, &problem)) {
    case READ_WHOLE:
        return take_request(connection, &head);
    case READ_MALFORMED:
        return refuse_malformed(connection, problem);
    default:
        if (guest->has_ended || scheduler_is_overdue(connection))
            return connection_finish(connection);
        return side_fill(guest, scheduler_read_size());
    }
}

void exchange_begin(struct connection *connection)
{
    connection->exchange = heap_zeroed(sizeof *connection->exchange);
    connection->exchange->responses.of_responses = true;
    connection->voice = VOICE_RESPONSE;
    connection->step = await_request;
}
