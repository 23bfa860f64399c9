#include "host/container/supervisor.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "host/container/config.h"
#include "host/container/resources.h"
#include "host/container/returns.h"
#include "host/container/root.h"
#include "host/launch/gateway_start.h"
#include "host/launch/planning.h"
#include "host/sandbox/result.h"
#include "host/service/entry.h"
#include "host/service/serve.h"
#include "lib/base/descriptor.h"
#include "lib/base/status.h"
#include "lib/formats/json.h"

static struct plan *plan;
static struct session *first;                                   /* while its command runs */
static struct connection stand_in = {.fd = -1, .closed = true}; /* its client, afterwards */
static bool was_made, was_started;

static const struct request_kind first_kind;

/* Programs tell that from a pipe that is empty. */
static bool is_null_device(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3);
}

static bool begin_command(struct session *session, const struct process *process,
                          struct error *error)
{
    bool is_first = session->kind == &first_kind;
    AUTO_BUFFER struct buffer body = {0};
    credentials_encode(&process->credentials, &body);
    if (is_first) {
        buffer_add(&body, buffer_bytes(&plan->edits), plan->edits.length);
        buffer_add(&body, buffer_bytes(&plan->steps), plan->steps.length);
    }

    struct command_options options = process->options;
    options.forward_stdin = !is_null_device(session->connection.received.fds[STREAM_STDIN]);
    options.role = is_first ? CONTAINER_FIRST : CONTAINER_JOINS;
    options.container = cursor_over(buffer_bytes(&body), body.length);
    return command_begin(&session->command, session->sandbox, &options,
                         session->connection.received.fds, error);
}

static bool begin_first(struct session *session, const json_t *request, struct error *error)
{
    if (was_made)
        return fail(error, "the container has been made already");
    was_made = true;
    if (!begin_command(session, &plan->process, error)) {
        service_end(session->service, outcome_of_error(error));
        return false;
    }
    first = session;
    buffer_free(&plan->edits);
    buffer_free(&plan->steps);
    malloc_trim(0);
    return true;
}

static bool begin_process(struct session *session, const json_t *request, struct error *error)
{
    AUTO_PROCESS struct process process = {0};
    return process_read(request, &process, error) && begin_command(session, &process, error);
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
    bool is_held = session == first && !was_started;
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
    session->stays_open = command->job.started;
    if (command->job.started)
        session_answer(session, NULL);
    if (!command_advance(command)) {
        if (service_is_ending(service))
            command_cut_short(command, session == first ? sandbox_ending(session->sandbox)->outcome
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
    if (session != first) {
        connection_send(&session->connection,
                        json_pack("{so}", "result", outcome_json(&command->outcome)));
        return false;
    }
    service_end(service, command->outcome);
    service->run.output_cut = remote_job_output_cut(&command->job);
    warnings_add(service->run.warnings, command_cut_warning(command));
    stand_in = session->connection;
    session->connection = NO_CONNECTION;
    first = NULL;
    return false;
}

static bool begin_start(struct session *session, const json_t *request, struct error *error)
{
    if (!sandbox_record(session->sandbox, "container_start", json_object(), error))
        return false;
    if (first && !was_started)
        remote_job_signal(&first->command.job, SIGCONT);
    was_started = true;
    session_answer(session, NULL);
    return true;
}

static bool begin_kill(struct session *session, const json_t *request, struct error *error)
{
    int64_t number = config_number(request, "signal");
    if (number <= 0 || number >= NSIG)
        return session_malformed("signal", error);
    if (first)
        deliver(first, (int)number, json_is_true(config_at(request, "all")));
    session_answer(session, NULL);
    return true;
}

#define COMMAND_KIND(request, how, ...) \
    { \
        .name = request, .keys = (const char *[]){__VA_ARGS__}, .fds_least = STREAM_COUNT, \
        .fds_most = STREAM_COUNT, .needs_guest = true, .begin = how, .watch = watch, .hear = hear, \
        .advance = advance \
    }

static const struct request_kind first_kind = COMMAND_KIND("first", begin_first, NULL);
static const struct request_kind process_kind =
    COMMAND_KIND("process", begin_process, "process", NULL);
static const struct request_kind start_kind = {
    .name = "start", .needs_guest = true, .begin = begin_start};
static const struct request_kind kill_kind = {
    .name = "kill", .keys = (const char *[]){"signal", "all", NULL}, .begin = begin_kill};
static const struct request_kind *const kinds[] = {
    &first_kind, &process_kind, &start_kind, &kill_kind, &pause_kind, &resume_kind, NULL};

static bool record_container(struct service *service, struct error *error)
{
    return sandbox_record(service->run.sandbox, "container",
                          json_pack("{ss so sO so}", "id", plan->id, "bundle",
                                    json_text(plan->bundle), "binds", plan->bind_records,
                                    "unapplied", config_unapplied(plan->config)),
                          error);
}

static bool come_up(struct service *service, const struct supervision *supervision)
{
    struct error error;
    plan->start.is_an_engines = true;
    for (size_t i = 0; i < plan->bind_count; i++)
        plan->start.returns_binds |= plan->binds[i].held >= 0;
    gateway_dial_from(supervision->network);
    struct sandbox_plan *own = &service->run.plan;
    *own = sandbox_plan_new(&plan->policy, &plan->start);
    if (resources_join_cgroup(supervision->cgroup, &error))
        sandbox_plan_fill(own, &plan->start);
    else
        sandbox_plan_fail(own, &error);
    if (!run_start(&service->run))
        return false;
    if (record_container(service, &error) && service_publish(service, "running", NULL, &error))
        return true;
    service_end(service, outcome_of_error(&error));
    return false;
}

void supervisor_run(const struct supervision *supervision, pid_t creator)
{
    static struct service service = {.kinds = kinds, .journal = {.pipe = {-1, -1}}};
    struct run *run = &service.run;
    plan = supervision->plan;
    setsid();
    umask(022);
    signals_reset();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    raise_descriptor_limit();
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != creator || chdir("/") < 0 ||
        !container_take_role(supervision->container, ROLE_SUPERVISOR))
        _exit(STATUS_FAILED);
    service.entry = supervision->container->folder;
    service.listener = supervision->listener;
    service.started = clock_read(CLOCK_REALTIME);
    bool ready = come_up(&service, supervision);
    prctl(PR_SET_PDEATHSIG, 0);
    /* The engine waits for the end of what it gave its runtime for output. */
    for (int fd = 0; fd < STREAM_COUNT; fd++)
        descriptor_release(fd);
    root_release(plan);
    if (ready)
        service_serve(&service);
    else
        stand_in = connection_open(accept4(service.listener, NULL, NULL, SOCK_CLOEXEC));

    /* Whoever else has asked for something learns at once that it is too late. */
    close(service.listener);
    container_take_role(supervision->container, ROLE_RETURNER);
    if (was_started)
        returns_collect(run, plan);
    run_finish(run);
    connection_send(&stand_in,
                    json_pack("{so so}", "error",
                              json_text(sandbox_ending(run->sandbox)->outcome.reason.message),
                              "result", run_result(run)));
    run_close(run);
    _exit(0);
}
