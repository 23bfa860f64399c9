#include "host/service/session.h"

#include <signal.h>
#include <string.h>

#include "lib/formats/json.h"

static void send_answer(struct session *session, bool ok, json_t *fields)
{
    json_auto_t *answer = json_pack("{si sb}", "version", CONTROL_VERSION, "ok", ok);
    json_object_update_new(answer, fields);
    if (!session->answered)
        connection_send(&session->connection, json_incref(answer));
    session->answered = true;
}

void session_answer(struct session *session, json_t *fields)
{
    send_answer(session, true, fields);
}

void session_refuse(struct session *session, const struct error *error)
{
    descriptor_set_close(&session->connection.unsent);
    send_answer(session, false, json_pack("{so}", "error", json_text(error->message)));
}

bool session_malformed(const char *field, struct error *error)
{
    return fail(error, "the request's `%s` is missing or malformed; see docs/control.md", field);
}

/* A field that is not known may be a limit, which must not be ignored. */
static bool check_keys(const struct request_kind *kind, const json_t *request, struct error *error)
{
    const char *key;
    const json_t *value;
    json_object_foreach((json_t *)request, key, value)
    {
        const char *const *known = kind->keys;
        while (known && *known && strcmp(*known, key) != 0)
            known++;
        if ((!known || !*known) && strcmp(key, "version") != 0 && strcmp(key, "request") != 0)
            return fail(error,
                        "this sandbox's Cordon has no field `%s` in the request %s; leave it out",
                        key, kind->name);
    }
    return true;
}

static bool check_guest(const struct session *session, struct error *error)
{
    const char *name = sandbox_plan(session->sandbox)->name;
    if (service_is_ending(session->service))
        return fail(error, "the sandbox %s is gone: %s", name,
                    service_outcome_for_jobs(session->service).reason.message);
    if (sandbox_phase(session->sandbox) == PHASE_PAUSED)
        return fail(error, "the sandbox %s is paused; run `cordon resume %s` first", name, name);
    return sandbox_jobs(session->sandbox)->count < SANDBOX_JOBS_MAX ||
           fail(error,
                "the sandbox %s has %d commands, copies and connections under way, which is its "
                "limit; wait for one to end",
                name, SANDBOX_JOBS_MAX);
}

static bool begin(struct session *session, const json_t *request, struct error *error)
{
    const char *name = json_string_value(json_object_get(request, "request"));
    if (!json_is_object(request))
        return fail(error, "the request is not one line with a JSON object; see docs/control.md");
    if (json_integer_value(json_object_get(request, "version")) != CONTROL_VERSION)
        return fail(error,
                    "this sandbox speaks version %d of the control protocol; use the Cordon that "
                    "started it",
                    CONTROL_VERSION);
    const struct request_kind *const *known = session->service->kinds;
    for (; name && *known; known++)
        if (strcmp((*known)->name, name) == 0)
            session->kind = *known;
    const struct request_kind *kind = session->kind;
    size_t fd_count = session->connection.received.count;
    if (!kind)
        return session_malformed("request", error);
    if (fd_count < kind->fds_least || fd_count > kind->fds_most)
        return fail(error, "the request %s came with %zu descriptors; see docs/control.md", name,
                    fd_count);
    return check_keys(kind, request, error) &&
           (!kind->needs_guest || check_guest(session, error)) &&
           kind->begin(session, request, error);
}

void session_take_request(struct session *session, const json_t *request)
{
    struct error error;
    if (begin(session, request, &error))
        session->active = session->kind->advance;
    else
        session_refuse(session, &error);
    descriptor_set_close(&session->connection.received);
}

bool service_is_ending(const struct service *service)
{
    return sandbox_ending(service->run.sandbox)->is_due;
}

void service_end(struct service *service, struct outcome outcome)
{
    if (!service_is_ending(service))
        ending_offer(sandbox_ending(service->run.sandbox), outcome);
}
struct outcome service_outcome_for_jobs(const struct service *service)
{
    struct outcome outcome = sandbox_ending(service->run.sandbox)->outcome;
    if (outcome.kind == OUTCOME_STOPPED) {
        outcome = outcome_of_host(OUTCOME_STOPPED, "the sandbox was stopped");
        outcome.signal = SIGKILL;
    }
    return outcome;
}
