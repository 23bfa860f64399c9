/* The requests that are about the sandbox as a whole. */
#include "host/sandbox/capture.h"
#include "host/sandbox/history.h"
#include "host/sandbox/waiting.h"
#include "host/service/entry.h"
#include "host/service/session.h"
#include "lib/base/descriptor.h"
#include "lib/formats/exact.h"
#include "lib/formats/json.h"

static bool record_and_answer(struct session *session, const char *event, json_t *fields,
                              struct error *error)
{
    if (!sandbox_record(session->sandbox, event, fields, error))
        return false;
    session_answer(session, NULL);
    return true;
}

static bool set_paused(struct service *service, bool pausing, struct error *error)
{
    struct sandbox *sandbox = service->run.sandbox;
    if (service_is_ending(service))
        return fail(error, "the sandbox %s is ending", sandbox_plan(sandbox)->name);
    if ((sandbox_phase(sandbox) == PHASE_PAUSED) != pausing) {
        if (!sandbox_record(sandbox, pausing ? "pause" : "resume", json_object(), error))
            return false;
        sandbox_enter(sandbox, pausing ? PHASE_PAUSED : PHASE_RUNNING);
    }
    return service_publish(service, pausing ? "paused" : "running", NULL, error);
}

static bool begin_pause_or_resume(struct session *session, const json_t *request,
                                  struct error *error)
{
    if (!set_paused(session->service, session->kind == &pause_kind, error))
        return false;
    session_answer(session, NULL);
    return true;
}

static bool begin_expire(struct session *session, const json_t *request, struct error *error)
{
    json_t *after;
    int pauses = false;
    if (json_unpack((json_t *)request, "{so s?b}", "after_ms", &after, "pause", &pauses) < 0 ||
        !(json_is_null(after) || json_is_integer(after)) || json_integer_value(after) < 0 ||
        json_integer_value(after) > NEVER / 2 / MILLISECOND)
        return session_malformed("after_ms` or `pause", error);
    session->service->expires =
        json_is_null(after) ? 0 : clock_now() + json_integer_value(after) * MILLISECOND;
    session->service->expiry_pauses = pauses;
    return record_and_answer(session, "expiry",
                             json_pack("{sO sb}", "after_ms", after, "pause", pauses), error);
}

void service_expire(struct service *service)
{
    struct error error;
    service->expires = 0;
    if (!service->expiry_pauses)
        service_end(service, outcome_of_host(OUTCOME_TIMEOUT, "the sandbox reached the time that "
                                                              "was set for it to expire"));
    else if (!set_paused(service, true, &error))
        service_end(service, outcome_of_error(&error));
}

static bool begin_egress(struct session *session, const json_t *request, struct error *error)
{
    struct sandbox *sandbox = session->sandbox;
    const struct network_policy *network = &sandbox_plan(sandbox)->policy->network;
    const char *name;
    int opening;
    if (json_unpack((json_t *)request, "{ss sb}", "rule", &name, "open", &opening) < 0)
        return session_malformed("rule` or `open", error);
    const struct egress_rule *rule = network_find_rule(network, name);
    if (!rule) {
        error_set(error, "the policy of %s has no [egress %s], and no rule can be added%s",
                  sandbox_plan(sandbox)->name, name, network->rule_count ? "; use one of" : "");
        for (size_t i = 0; i < network->rule_count; i++)
            error_append(error, " %s", network->rules[i].name);
        return false;
    }
    struct gateway_order order = {opening ? ORDER_OPEN_RULE : ORDER_CLOSE_RULE,
                                  (int32_t)(rule - network->rules), 0};
    if (opening && sandbox_gateway(sandbox)->parts.sealed >> order.rule & 1)
        return fail(error,
                    "a tripwire closed [egress %s], so it never opens again; start another sandbox",
                    name);
    if (!sandbox_record(sandbox, "egress", json_pack("{ss sb}", "rule", name, "open", opening),
                        error))
        return false;
    if (!sandbox_order(sandbox, order, error))
        return false;
    session_answer(session, NULL);
    return true;
}

/* The service answers it, with the result. */
static bool begin_stop(struct session *session, const json_t *request, struct error *error)
{
    session->stays_open = true;
    sandbox_record(session->sandbox, "stop", json_object(), error);
    service_end(session->service, (struct outcome){.kind = OUTCOME_STOPPED});
    return true;
}

/* What a fork needs, to be given all that its parent was. */
static json_t *describe_start(const struct sandbox *sandbox)
{
    struct policy *policy = sandbox_plan(sandbox)->policy;
    json_t *outputs = json_array();
    for (size_t i = 0; i < policy->output_count; i++)
        json_array_append_new(outputs, exact_json(policy->outputs[i].to));
    json_t *shares = json_array();
    for (size_t i = 0; i < policy->share_count; i++)
        json_array_append_new(shares, exact_json(policy->shares[i].from));
    json_t *rules = json_array();
    for (size_t i = 0; i < policy->network.rule_count; i++)
        json_array_append_new(
            rules, json_pack("{sb sI}", "closed", sandbox_gateway(sandbox)->parts.rules[i].closed,
                             "sent", (json_int_t)sandbox_gateway(sandbox)->parts.rules[i].sent));
    return json_pack("{so so so so so so so so so}",
                     sandbox_plan(sandbox)->recording_mode == RECORDING_MADE ? "record" : "replay",
                     exact_json(sandbox_plan(sandbox)->recording_path), "shares", shares,
                     "ceilings", exact_json_list(&sandbox_plan(sandbox)->ceilings), "rules", rules,
                     "path", exact_json(policy->file.path), "folder",
                     exact_json(policy->file.folder), "text",
                     exact_json(buffer_text(&policy->file.text)), "outputs", outputs, "labels",
                     exact_json_list(&sandbox_plan(sandbox)->labels));
}

static bool begin_describe(struct session *session, const json_t *request, struct error *error)
{
    struct sandbox *sandbox = session->sandbox;
    if (!sandbox_learn_spending(sandbox, error))
        return false;
    json_t *fields = describe_start(sandbox);
    json_object_update_new(fields, json_pack("{ss sI so}", "run", sandbox_log(sandbox)->run_id,
                                             "address", (json_int_t)sandbox_plan(sandbox)->address,
                                             "history", history_of(sandbox_tripwires(sandbox))));
    session_answer(session, fields);
    return true;
}

static bool begin_snapshot(struct session *session, const json_t *request, struct error *error)
{
    struct sandbox *sandbox = session->sandbox;
    AUTO_FREE char *path = NULL;
    AUTO_STRINGS struct string_list forks = {0};
    if (!exact_text(json_object_get(request, "host_path"), &path))
        return session_malformed("host_path", error);
    if (!exact_texts(json_object_get(request, "forks"), &forks))
        return session_malformed("forks", error);
    json_int_t job = sandbox_jobs(sandbox)->last + 1;
    if (!sandbox_record(sandbox, "snapshot",
                        json_pack("{sI so so sO* sO*}", "job", job, "host_path", json_text(path),
                                  "forks", json_texts(&forks), "checkpoint",
                                  json_object_get(request, "checkpoint"), "disk_only",
                                  json_object_get(request, "disk_only")),
                        error))
        return false;

    AUTO_BUFFER struct buffer description = {0};
    struct descriptor_set *files = &session->connection.unsent;
    *files = (struct descriptor_set){{-1, -1, -1, -1, -1, -1}, 1 + PART_COUNT};
    enum saving how = json_is_true(json_object_get(request, "disk_only")) ? SAVE_DISK_ONLY
                      : json_is_true(json_object_get(request, "pause"))   ? SAVE_AND_PAUSE
                                                                          : SAVE_ALL;
    if (!sandbox_capture(sandbox, how, files->fds + 1, &description, error) ||
        (how == SAVE_AND_PAUSE && !set_paused(session->service, true, error)))
        return false;
    files->fds[0] = memory_file_of(&description);
    if (files->fds[0] < 0)
        return fail_errno(error, "cannot hand over the snapshot");
    files->count = 0;
    for (size_t i = 0; i <= PART_COUNT; i++)
        if (files->fds[i] >= 0)
            files->fds[files->count++] = files->fds[i];
    session_answer(session, json_pack("{sI so}", "job", job, "start", describe_start(sandbox)));
    return true;
}

static bool begin_record(struct session *session, const json_t *request, struct error *error)
{
    json_int_t job, files, bytes;
    const char *hash;
    struct digest digest;
    if (json_unpack((json_t *)request, "{sI ss sI sI}", "job", &job, "sha256", &hash, "files",
                    &files, "bytes", &bytes) < 0 ||
        job < 1 || job > sandbox_jobs(session->sandbox)->last || !digest_parse(hash, &digest))
        return session_malformed("job`, `sha256`, `files` or `bytes", error);
    return record_and_answer(
        session, "content",
        json_pack("{sI ss sI sI}", "job", job, "sha256", hash, "files", files, "bytes", bytes),
        error);
}

static bool begin_diff(struct session *session, const json_t *request, struct error *error)
{
    json_t *summary = json_object_get(request, "summary");
    return json_is_object(summary) ? record_and_answer(session, "diff", json_incref(summary), error)
                                   : session_malformed("summary", error);
}

static bool begin_logs(struct session *session, const json_t *request, struct error *error)
{
    journal_advance(&session->service->journal);
    session->stays_open = true;
    return record_and_answer(session, "logs", json_object(), error);
}

const struct request_kind pause_kind = {.name = "pause", .begin = begin_pause_or_resume};
const struct request_kind resume_kind = {.name = "resume", .begin = begin_pause_or_resume};
const struct request_kind stop_kind = {.name = "stop", .begin = begin_stop};
const struct request_kind logs_kind = {.name = "logs", .begin = begin_logs};
const struct request_kind snapshot_kind = {
    .name = "snapshot",
    .keys = (const char *[]){"host_path", "forks", "disk_only", "checkpoint", "pause", NULL},
    .needs_guest = true,
    .begin = begin_snapshot};
const struct request_kind record_kind = {
    .name = "record",
    .keys = (const char *[]){"job", "sha256", "files", "bytes", NULL},
    .begin = begin_record};
static const struct request_kind describe_kind = {.name = "describe", .begin = begin_describe};
static const struct request_kind diff_kind = {
    .name = "diff", .keys = (const char *[]){"summary", NULL}, .begin = begin_diff};
const struct request_kind expire_kind = {
    .name = "expire", .keys = (const char *[]){"after_ms", "pause", NULL}, .begin = begin_expire};
const struct request_kind egress_kind = {
    .name = "egress", .keys = (const char *[]){"rule", "open", NULL}, .begin = begin_egress};

const struct request_kind *const usual_kinds[] = {
    &exec_kind,   &copy_in_kind, &copy_out_kind, &forward_kind,  &connect_kind,  &pause_kind,
    &resume_kind, &egress_kind,  &stop_kind,     &snapshot_kind, &record_kind,   &logs_kind,
    &job_kind,    &expire_kind,  &diff_kind,     &rollback_kind, &describe_kind, NULL,
};
