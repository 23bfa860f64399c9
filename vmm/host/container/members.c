#include "host/container/members.h"

#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "host/container/client.h"
#include "host/container/config.h"
#include "host/container/planning.h"
#include "host/launch/sharing.h"
#include "host/sandbox/result.h"
#include "lib/base/status.h"
#include "lib/formats/json.h"

static struct member {
    struct member *next;
    struct plan *plan;
    struct session *session; /* of its own command */
    size_t served;           /* of its plan's binds */
    bool was_started;
} * members;

static struct plan *founder;
static bool founder_has_come;
static struct connection last_client = {.fd = -1, .closed = true};

void members_begin(struct plan *plan)
{
    founder = plan;
}

struct connection members_last_client(void)
{
    return last_client;
}

static struct member *member_named(const json_t *request)
{
    struct member *member = members;
    while (member && strcmp(member->plan->id, config_text(request, "id")) != 0)
        member = member->next;
    return member;
}

/* NULL for a session that runs any other command. */
static struct member *member_of(const struct session *session)
{
    struct member *member = members;
    while (member && member->session != session)
        member = member->next;
    return member;
}

/* Programs tell that from a pipe that is empty. */
static bool is_null_device(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3);
}

/* The guest knows a container by the job of its own command. */
static bool begin_command(struct session *session, const struct member *member,
                          const struct process *process, struct error *error)
{
    const struct plan *plan = member->plan;
    bool is_first = session == member->session;
    AUTO_BUFFER struct buffer body = {0};
    buffer_put_u32(&body, is_first ? sandbox_jobs(session->sandbox)->last + 1
                                   : member->session->command.job.id);
    credentials_encode(&process->credentials, &body);
    buffer_put_u64(&body, plan->filter.length);
    buffer_add(&body, buffer_bytes(&plan->filter), plan->filter.length);
    buffer_add(&body, buffer_bytes(&plan->steps), is_first ? plan->steps.length : 0);
    struct command_options options = process->options;
    options.forward_stdin = !is_null_device(session->connection.received.fds[STREAM_STDIN]);
    options.role = is_first ? CONTAINER_FIRST : CONTAINER_JOINS;
    options.container = cursor_over(buffer_bytes(&body), body.length);
    return command_begin(&session->command, session->sandbox, &options,
                         session->connection.received.fds, error);
}

static bool plan_member(struct member *member, const json_t *request, struct error *error)
{
    bool is_founder = !founder_has_come && strcmp(config_text(request, "id"), founder->id) == 0;
    founder_has_come |= is_founder;
    struct plan *plan = member->plan = is_founder ? founder : heap_zeroed(sizeof *plan);
    if (is_founder)
        return true;
    if (!plan_make(plan, config_text(request, "id"), config_text(request, "bundle"),
                   json_string_value(config_at(request, "policy")), founder->runtime_root, error))
        return false;
    return strcmp(buffer_text(&plan->policy.file.text), buffer_text(&founder->policy.file.text)) ==
               0 ||
           fail(error,
                "the containers of a pod share one VM, which has %s; give each the same policy",
                founder->policy.file.path ?: "the empty policy");
}

static bool serve_files(struct member *member, struct sandbox *sandbox, struct error *error)
{
    const struct plan *plan = member->plan;
    if (!sandbox_record(sandbox, "container",
                        json_pack("{ss so so sO so}", "id", plan->id, "labels",
                                  labels_json(&plan->start.labels), "bundle",
                                  json_text(plan->bundle), "binds", plan->bind_records, "unapplied",
                                  config_unapplied(plan->config)),
                        error))
        return false;
    while (member->served < plan->bind_count) {
        const struct bind *bind = &plan->binds[member->served];
        json_t *fields = sharing_add(sandbox_shares(sandbox), sandbox_plan(sandbox), &plan->start,
                                     &bind->share, bind->kind, bind->key, error);
        if (!fields)
            return fail_within(error, "[share %s]", bind->share.name);
        member->served++;
        if (!sandbox_record(sandbox, "share", fields, error))
            return false;
    }
    shares_arm(sandbox_shares(sandbox));
    return true;
}

/* The last one's files stay, as the policy's outputs are copied from them. Returns whether it was.
 */
static bool leave(struct member *member, struct outcome outcome)
{
    struct session *session = member->session;
    struct member **link = &members;
    while (*link != member)
        link = &(*link)->next;
    *link = member->next;
    while (members && member->served > 0)
        sharing_release(sandbox_shares(session->sandbox),
                        member->plan->binds[--member->served].key);
    if (member->plan != founder) {
        plan_free(member->plan);
        free(member->plan);
    }
    free(member);
    if (!members)
        service_end(session->service, outcome);
    return !members;
}

static bool begin_first(struct session *session, const json_t *request, struct error *error)
{
    /* With no answer, its creator starts another sandbox. */
    session->connection.closed |= service_is_ending(session->service);
    if (session->connection.closed || sandbox_phase(session->sandbox) == PHASE_PAUSED)
        return fail(error, "the container's pod is paused; resume it first");
    struct member *member = heap_zeroed(sizeof *member);
    *member = (struct member){.next = members, .session = session};
    members = member;
    if (!plan_member(member, request, error) || !serve_files(member, session->sandbox, error) ||
        !begin_command(session, member, &member->plan->process, error)) {
        leave(member, outcome_of_error(error));
        return false;
    }
    buffer_free(&member->plan->steps);
    malloc_trim(0);
    return true;
}

static bool begin_process(struct session *session, const json_t *request, struct error *error)
{
    AUTO_PROCESS struct process process = {0};
    const struct member *member = member_named(request);
    if (!member)
        return fail(error, NOT_RUNNING);
    return process_read(request, &process, error) &&
           begin_command(session, member, &process, error);
}

static bool begin_processes(struct session *session, const json_t *request, struct error *error)
{
    const struct member *member = member_named(request);
    if (!member)
        return fail(error, NOT_RUNNING);
    AUTO_FREE char *script =
        heap_format("cd /proc; for p in $(cat /sys/fs/cgroup/job-%u/cgroup.procs); do tr '\\0\\n' "
                    "'  ' <$p/cmdline; echo; done",
                    member->session->command.job.id);
    struct command_options options = {.arguments = {(char *[]){"sh", "-c", script, NULL}, 3},
                                      .skips_entrypoint = true,
                                      .user = "0",
                                      .timeout = AGENT_ANSWER_TIME};
    return command_begin(&session->command, session->sandbox, &options,
                         session->connection.received.fds, error);
}

static struct outcome outcome_of_kill(int number)
{
    return (struct outcome){.kind = OUTCOME_STOPPED, .signal = number};
}

/* SIGKILL holds even against a guest that does not obey. Before the start there is no program to
 * take a signal, and SIGCONT would start it. */
static void deliver(struct session *session, int number, bool to_all)
{
    struct remote_job *job = &session->command.job;
    const struct member *member = member_of(session);
    bool is_held = member && !member->was_started;
    AUTO_BUFFER struct buffer body = {0};
    buffer_put_u32(&body, (uint32_t)number);
    buffer_put_u32(&body, to_all);
    if (number == SIGKILL || (is_held && signal_stops(number)))
        command_cut_short(&session->command, outcome_of_kill(number));
    else if (!is_held)
        channel_send_message(job->channel, job->id, MESSAGE_SIGNAL, &body);
}

static void hear(struct session *session, const json_t *message)
{
    int64_t number = config_number(message, "signal");
    if (number > 0 && number < NSIG)
        deliver(session, (int)number, false);
    else
        exec_kind.hear(session, message);
}

static void watch(const struct session *session, struct turn *turn)
{
    command_watch(&session->command, turn);
}

/* A container's status is its command's own, whichever other process ran out of memory. */
static void keep_own_status(struct command *command)
{
    struct job_result result = command->job.result;
    result.oom_kills = 0;
    if (command->outcome.kind == OUTCOME_OUT_OF_MEMORY &&
        job_result_status(&result) != STATUS_SIGNAL_BASE + SIGKILL)
        command->outcome = outcome_of_job(&result, 0);
}

static bool advance(struct session *session)
{
    struct command *command = &session->command;
    struct service *service = session->service;
    struct member *member = member_of(session);
    session->stays_open = command->job.started;
    if (command->job.started)
        session_answer(session, NULL);
    if (!command_advance(command)) {
        if (service_is_ending(service))
            command_cut_short(command, member ? sandbox_ending(session->sandbox)->outcome
                                              : outcome_of_kill(SIGKILL));
        else if (session->connection.closed)
            command_cut_short(command, outcome_of_kill(SIGKILL));
        return true;
    }
    keep_own_status(command);
    command_end(command);
    session->stays_open = false;
    session_refuse(session, command->outcome.reason.message[0]
                                ? &command->outcome.reason
                                : &(struct error){"its process was killed before it began"});
    if (!member || !leave(member, command->outcome)) {
        connection_send(&session->connection,
                        json_pack("{so}", "result", outcome_json(&command->outcome)));
        return false;
    }
    service->run.output_cut = remote_job_output_cut(&command->job);
    warnings_add(service->run.warnings, command_cut_warning(command));
    last_client = session->connection;
    session->connection = NO_CONNECTION;
    return false;
}

static bool begin_start(struct session *session, const json_t *request, struct error *error)
{
    struct member *member = member_named(request);
    if (!sandbox_record(session->sandbox, "container_start",
                        json_pack("{ss}", "id", config_text(request, "id")), error))
        return false;
    if (member && !member->was_started) {
        remote_job_signal(&member->session->command.job, SIGCONT);
        member->was_started = true;
    }
    session_answer(session, NULL);
    return true;
}

/* A pod's pause container stands for all of them. */
static bool begin_kill(struct session *session, const json_t *request, struct error *error)
{
    int64_t number = config_number(request, "signal");
    const char *id = config_text(request, "id");
    if (number <= 0 || number >= NSIG)
        return session_malformed("signal", error);
    for (const struct member *member = members; member; member = member->next)
        if (strcmp(id, member->plan->id) == 0 || strcmp(id, member->plan->pod ?: "") == 0)
            deliver(member->session, (int)number, json_is_true(config_at(request, "all")));
    session_answer(session, NULL);
    return true;
}

#define COMMAND_KIND(request, how, guest, ...) \
    { \
        .name = request, .keys = (const char *[]){__VA_ARGS__, NULL}, .fds_least = STREAM_COUNT, \
        .fds_most = STREAM_COUNT, .needs_guest = guest, .begin = how, .watch = watch, \
        .hear = hear, .advance = advance \
    }

static const struct request_kind first_kind =
    COMMAND_KIND("first", begin_first, false, "id", "bundle", "policy");
static const struct request_kind process_kind =
    COMMAND_KIND("process", begin_process, true, "id", "process");
static const struct request_kind processes_kind =
    COMMAND_KIND("processes", begin_processes, true, "id");
static const struct request_kind start_kind = {.name = "start",
                                               .keys = (const char *[]){"id", NULL},
                                               .needs_guest = true,
                                               .begin = begin_start};
static const struct request_kind kill_kind = {
    .name = "kill", .keys = (const char *[]){"id", "signal", "all", NULL}, .begin = begin_kill};

const struct request_kind *const member_kinds[] = {
    &first_kind, &process_kind, &processes_kind, &start_kind,   &kill_kind,
    &pause_kind, &resume_kind,  &forward_kind,   &connect_kind, NULL};
