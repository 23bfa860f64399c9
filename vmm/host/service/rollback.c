/* Puts an earlier machine in the place of a sandbox's own. All that lies outside the machine goes
 * on: the log, the time limit, the tripwires' counts, and what the gateway has closed and sent. */
#include <linux/fuse.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "host/sandbox/boot.h"
#include "host/sandbox/waiting.h"
#include "host/service/entry.h"
#include "host/service/session.h"
#include "lib/formats/json.h"

/* Closing a rule cuts its connections, of which the earlier guest knows nothing, or not all. */
static bool cut_connections(struct sandbox *sandbox, struct error *error)
{
    const struct gateway_parts *parts = &sandbox_gateway(sandbox)->parts;
    for (int32_t i = 0; i < (int32_t)sandbox_plan(sandbox)->policy->network.rule_count; i++)
        if (!parts->rules[i].closed &&
            (!sandbox_order(sandbox, (struct gateway_order){ORDER_CLOSE_RULE, i, 0}, error) ||
             (!(parts->sealed >> i & 1) &&
              !sandbox_order(sandbox, (struct gateway_order){ORDER_OPEN_RULE, i, 0}, error))))
            return false;
    return true;
}

/* The server answers in order, so what comes before the answer to this was for the old guest. */
static bool drain_shares(struct sandbox *sandbox, struct error *error)
{
    int requests = sandbox_shares(sandbox)->requests;
    struct fuse_in_header request = {.len = sizeof request, .opcode = FUSE_DESTROY};
    struct fuse_out_header answer = {0};
    INVARIANT(getrandom(&request.unique, sizeof request.unique, 0) > 0);
    bool is_sent = false;
    for (int64_t deadline = deadline_after(AGENT_ANSWER_TIME);
         requests >= 0 && answer.unique != request.unique;) {
        if (clock_now() >= deadline)
            return fail(error, "its shares do not answer");
        is_sent =
            is_sent || send(requests, &request, sizeof request, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
        if (recv(requests, &answer, sizeof answer, MSG_DONTWAIT) <= 0)
            sandbox_turn(sandbox, deadline_after(MILLISECOND));
    }
    return true;
}

static bool begin_rollback(struct session *session, const json_t *request, struct error *error)
{
    enum { FRAMES_MAX = 1000000 };
    struct sandbox *sandbox = session->sandbox;
    const int *parts = session->connection.received.fds;
    if (service_is_ending(session->service))
        return fail(error, "the sandbox %s is ending", sandbox_plan(sandbox)->name);
    if (!sandbox_record(sandbox, "rollback",
                        json_pack("{so so}", "tag", json_text(record_text(request, "tag")),
                                  "audit_hash", json_text(record_text(request, "audit_hash"))),
                        error))
        return false;
    /* A guest cannot hide a read or a fault behind its own end. */
    if (sandbox_phase(sandbox) == PHASE_RUNNING)
        sandbox_enter(sandbox, PHASE_PAUSED);
    sandbox_turn(sandbox, 0);
    bool is_ready = cut_connections(sandbox, error) &&
                    (!service_is_ending(session->service) || fail(error, "the sandbox has ended"));
    if (!is_ready)
        return false;
    sandbox_discard_vm(sandbox, "the sandbox was rolled back");
    is_ready = drain_shares(sandbox, error) &&
               layering_revert_disk(sandbox_layering(sandbox), sandbox_life(sandbox)->scratch_disk,
                                    parts[1], error);
    for (int i = 0; i < FRAMES_MAX &&
                    recv(sandbox_gateway(sandbox)->parts.frames, &(char){0}, 1, MSG_DONTWAIT) > 0;)
        i++;
    struct outcome failure = is_ready ? (struct outcome){0} : outcome_of_error(error);
    if (!is_ready || !sandbox_boot_checkpoint(sandbox, parts[0], parts[1], &failure)) {
        sandbox_enter(sandbox, PHASE_SILENT);
        service_end(session->service, failure);
        return fail(error, "the sandbox has ended, as it could not be rolled back: %s",
                    failure.reason.message);
    }
    sandbox_copy_logs_to(sandbox, journal_add, &session->service->journal);
    if (!service_publish(session->service, "running", NULL, error))
        return false;
    session_answer(session, NULL);
    return true;
}

const struct request_kind rollback_kind = {.name = "rollback",
                                           .keys = (const char *[]){"tag", "audit_hash", NULL},
                                           .fds_least = 2,
                                           .fds_most = 2,
                                           .begin = begin_rollback};
