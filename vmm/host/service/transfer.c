/* The requests that move data: copies, and connections to an exposed port. The supervisor relays
 * the bytes, and looks in them only for the secrets' values. */
#include <sys/socket.h>

#include "host/sandbox/secrets.h"
#include "host/service/session.h"
#include "lib/base/descriptor.h"
#include "lib/formats/exact.h"
#include "lib/formats/json.h"

/* Logs the transfer, and opens its streams. */
static bool prepare(struct session *session, const char *event, json_t *fields,
                    const int fds[STREAM_COUNT], struct endpoint endpoints[STREAM_COUNT],
                    struct error *error)
{
    json_auto_t *all =
        json_pack("{sI}", "job", (json_int_t)sandbox_jobs(session->sandbox)->last + 1);
    json_object_update_new(all, fields);
    if (!remote_job_share_streams(endpoints, fds, error))
        return false;
    if (sandbox_record(session->sandbox, event, json_incref(all), error))
        return true;
    remote_job_close_streams(endpoints);
    return false;
}

static bool begin_copy(struct session *session, const json_t *request, struct error *error)
{
    bool inward = session->kind == &copy_in_kind;
    AUTO_FREE char *path = NULL;
    AUTO_FREE char *name = NULL;
    AUTO_FREE char *owner = NULL;
    AUTO_FREE char *host_path = NULL;
    if (!exact_text(json_object_get(request, "path"), &path) || !path || *path != '/')
        return session_malformed("path", error);
    if (!exact_text(json_object_get(request, "name"), &name))
        return session_malformed("name", error);
    if (!exact_text(json_object_get(request, "owner"), &owner))
        return session_malformed("owner", error);
    if (!exact_text(json_object_get(request, "host_path"), &host_path))
        return session_malformed("host_path", error);
    char *words[] = {path, name ?: "", owner ?: "", host_path ?: ""};
    if (!secrets_check_absent(sandbox_plan(session->sandbox),
                              &(struct string_list){words, COUNT_OF(words)}, error))
        return false;
    struct endpoint endpoints[STREAM_COUNT];
    int fds[] = {-1, -1, -1};
    fds[inward ? STREAM_STDIN : STREAM_STDOUT] = session->connection.received.fds[0];
    if (!prepare(session, "copy",
                 json_pack("{ss so so}", "direction", inward ? "in" : "out", "path",
                           json_text(path), "host_path", json_text(host_path)),
                 fds, endpoints, error))
        return false;

    AUTO_BUFFER struct buffer body = {0};
    if (inward)
        unpack_request_encode(
            &(struct unpack_request){path, name, owner ?: sandbox_plan(session->sandbox)->user},
            &body);
    else
        pack_request_encode(&(struct pack_request){path, PACK_EVERYTHING, PACK_AS_ITEM}, &body);
    session->socket = -1;
    sandbox_begin_job(session->sandbox, &session->job, inward ? MESSAGE_UNPACK : MESSAGE_PACK,
                      &body, endpoints);
    return true;
}

/* A refusal is logged too. */
static const struct policy_expose *find_expose(struct session *session, const json_t *request,
                                               struct error *error)
{
    const struct policy *policy = sandbox_plan(session->sandbox)->policy;
    const char *name = record_text(request, "expose");
    const struct policy_expose *expose = policy_find_expose(policy, name);
    if (expose || !sandbox_record(session->sandbox, "forward_refused",
                                  json_pack("{ss}", "expose", name), error))
        return expose;
    error_set(error, "the policy of %s declares no [expose] with the name or port %s; ",
              sandbox_plan(session->sandbox)->name, name);
    error_append(error, "%s",
                 policy->expose_count ? "use one of" : "declare one, and start the sandbox again");
    for (size_t i = 0; i < policy->expose_count; i++)
        error_append(error, " %s", policy->exposes[i].name);
    return NULL;
}

static json_t *describe_expose(const struct policy_expose *expose)
{
    return json_pack("{ss si}", "expose", expose->name, "port", (int)expose->port);
}

static bool begin_forward(struct session *session, const json_t *request, struct error *error)
{
    const struct policy_expose *expose = find_expose(session, request, error);
    if (!expose)
        return false;
    json_t *fields = describe_expose(expose);
    json_object_set_new(fields, "address",
                        json_text(json_string_value(json_object_get(request, "address"))));
    json_object_set_new(fields, "anyone",
                        json_boolean(json_is_true(json_object_get(request, "anyone"))));
    if (!sandbox_record(session->sandbox, "forward", fields, error))
        return false;
    session->stays_open = true;
    session_answer(session, describe_expose(expose));
    return true;
}

static bool begin_connect(struct session *session, const json_t *request, struct error *error)
{
    const struct policy_expose *expose = find_expose(session, request, error);
    struct endpoint endpoints[STREAM_COUNT];
    int client = session->connection.received.fds[0];
    if (!expose || !prepare(session, "connect", describe_expose(expose),
                            (int[]){client, client, -1}, endpoints, error))
        return false;
    AUTO_BUFFER struct buffer body = {0};
    buffer_put_u32(&body, expose->port);
    session->socket = descriptor_take(&session->connection.received.fds[0]);
    sandbox_begin_job(session->sandbox, &session->job, MESSAGE_CONNECT, &body, endpoints);
    return true;
}

static bool check_result(const struct remote_job *job, struct error *error)
{
    if (job_result_status(&job->result) == 0)
        return true;
    return fail(error, "%s",
                job->result.reason.message[0] ? job->result.reason.message
                                              : "it was cut off in the guest");
}

static bool advance(struct session *session)
{
    struct remote_job *job = &session->job;
    /* The server has closed its side, and the client must hear of it while its own is still open.
     */
    if (session->socket >= 0 && job->outputs[0].to.fd < 0) {
        shutdown(session->socket, SHUT_WR);
        descriptor_close(&session->socket);
    }

    struct error failure, error;
    bool complete = false;
    if (job->input.was_stopped)
        remote_job_check_streams(job, &failure);
    else if (job->finished && remote_job_drained(job))
        complete = check_result(job, &failure);
    else if (service_is_ending(session->service))
        failure = service_outcome_for_jobs(session->service).reason;
    else if (session->connection.closed)
        error_set(&failure, "its client left");
    else
        return true;

    descriptor_close(&session->socket);
    sandbox_end_job(session->sandbox, job);
    json_t *fields =
        json_pack("{sI sI sI so}", "job", (json_int_t)job->id, "bytes_in",
                  (json_int_t)job->input.total, "bytes_out", (json_int_t)job->outputs[0].total,
                  "reason", json_text(complete ? NULL : failure.message));
    if (!sandbox_record(session->sandbox, "transferred", fields, &error))
        session_refuse(session, &error);
    else if (!complete)
        session_refuse(session, &failure);
    session_answer(session, json_pack("{sI}", "job", (json_int_t)job->id));
    return false;
}

#define TRANSFER(request, how, ...) \
    { \
        .name = request, .keys = (const char *[]){__VA_ARGS__, NULL}, .fds_least = 1, \
        .fds_most = 1, .needs_guest = true, .begin = how, .advance = advance \
    }

const struct request_kind copy_in_kind =
    TRANSFER("copy_in", begin_copy, "path", "host_path", "name", "owner");
const struct request_kind copy_out_kind = TRANSFER("copy_out", begin_copy, "path", "host_path");
const struct request_kind connect_kind = TRANSFER("connect", begin_connect, "expose");
const struct request_kind forward_kind = {.name = "forward",
                                          .keys =
                                              (const char *[]){"expose", "address", "anyone", NULL},
                                          .begin = begin_forward};
