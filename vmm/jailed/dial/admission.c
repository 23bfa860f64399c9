#include "jailed/dial/admission.h"

#include <stdio.h>

#include "jailed/dial/ending.h"
#include "jailed/dial/report.h"
#include "jailed/dial/response.h"
#include "jailed/dial/secrets.h"

struct answer admission_refuse_malformed(const struct connection *connection, const char *problem)
{
    struct refusal refusal = {.denial = DENIED_PROTOCOL};
    error_set(&refusal.why,
              "the request is not plain HTTP: %s; correct it, or for another protocol write "
              "`protocol = %s` in [egress %s]",
              problem, connection->guest.tls ? "sni" : "tcp",
              connection->destination.rule->declared->name);
    connection_report_denial(connection, &refusal);
    return (struct answer){STATUS_MALFORMED, refusal.why};
}

static bool refuse_misuse(const struct connection *connection, const struct misuse *misuse,
                          struct error *why)
{
    struct gateway_event event = connection_event(connection, GATEWAY_MISUSE, misuse->header);
    event.secret = (uint32_t)(misuse->secret - connection->destination.plan->secrets);
    report(&event);
    return fail(why, "the secret %s is not for %s; send it only by [egress %s]",
                misuse->secret->declared->name, connection->destination.host,
                misuse->secret->declared->egress);
}

bool admission_take(struct connection *connection, const struct http_head *head,
                    struct request *request, struct answer *answer)
{
    struct misuse misuse;
    struct refusal refusal;
    answer->status = STATUS_DENIED;
    if (secrets_find_misuse(&connection->destination, head, &misuse))
        return refuse_misuse(connection, &misuse, &answer->why);
    if (connection->denied_for) {
        answer->status = connection->denied_status;
        return fail(&answer->why, "%s", connection->denied_for);
    }
    bool is_allowed = request_admit(&connection->destination, head, request, &refusal);
    struct gateway_event event =
        is_allowed ? connection_event(connection, GATEWAY_REQUEST, "")
                   : connection_event(connection, GATEWAY_DENIED, refusal.why.message);
    snprintf(event.method, sizeof event.method, "%s", head->method);
    snprintf(event.path, sizeof event.path, "%s", request->path ?: "");
    event.is_websocket = request->is_websocket;
    if (!is_allowed) {
        event.denial = refusal.denial;
        report(&event);
        answer->why = refusal.why;
        return false;
    }
    connection_announce(connection);
    connection->ticket = report_ticketed(&event);
    return true;
}
