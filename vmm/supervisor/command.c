#include "supervisor/command.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/text.h"
#include "protocol/terminal.h"

/* After a kill: how long its last output may take to arrive, and how long the agent to answer. */
#define LAST_OUTPUT_TIME (2 * SECOND)
#define AGENT_ANSWER_TIME (30 * SECOND)

/* As in Docker, the third of these that a task sits out stops the sandbox. */
enum { STOP_REQUESTS_MAX = 3 };

struct command {
    struct sandbox *sandbox;
    const struct command_options *options;
    struct remote_job job;
    int stop_requests;
    bool cut_told;
};

static void add_all(struct string_list *list, const struct string_list *more)
{
    for (size_t i = 0; i < more->count; i++)
        string_list_add(list, more->items[i]);
}

static struct exec_request make_request(const struct sandbox *sandbox,
                                        const struct command_options *options)
{
    struct exec_request request = {
        .folder = options->folder,
        .user = options->user,
        .umask = 022,
        .forward_stdin = options->forward_stdin,
        .terminal_streams = options->terminal ? (1U << STREAM_COUNT) - 1 : 0,
        .size = terminal_size(),
    };
    add_all(&request.arguments,
            options->arguments.count ? &options->arguments : &sandbox->image.command);
    string_list_add(&request.environment, "HOSTNAME=cordon");
    if (options->terminal)
        string_list_add(&request.environment, "TERM=xterm");
    add_all(&request.environment, &sandbox->image.environment);
    add_all(&request.environment, &options->environment);
    return request;
}

/* A variable's value may be a secret, so only its name is logged. */
static json_t *describe(const struct exec_request *request, const struct command_options *options)
{
    json_t *names = json_array();
    for (size_t i = 0; i < options->environment.count; i++)
        json_array_append_new(names, json_bytes(options->environment.items[i],
                                                strcspn(options->environment.items[i], "=")));
    return json_pack("{so so so so sb sb so}", "argv", json_texts(&request->arguments), "env_names",
                     names, "workdir", json_text(options->folder), "user", json_text(options->user),
                     "stdin", options->forward_stdin, "tty", options->terminal, "timeout_ms",
                     json_limit((uint64_t)(options->timeout / MILLISECOND)));
}

static bool begin(struct command *command, struct error *error)
{
    const struct command_options *options = command->options;
    __attribute__((cleanup(exec_request_free))) struct exec_request request =
        make_request(command->sandbox, options);
    if (!audit_log_write(&command->sandbox->audit, "exec", describe(&request, options), error))
        return false;
    AUTO_BUFFER struct buffer body = {0};
    exec_request_encode(&request, &body);
    struct endpoint endpoints[] = {
        options->forward_stdin ? endpoint_share(STDIN_FILENO, O_RDONLY) : NO_ENDPOINT,
        endpoint_share(options->stdout_fd, O_WRONLY),
        endpoint_share(STDERR_FILENO, O_WRONLY),
    };
    sandbox_begin_job(command->sandbox, &command->job, MESSAGE_EXEC, &body, endpoints);
    command->job.output_limit = command->sandbox->policy->output_limit;
    if (options->terminal && options->forward_stdin)
        terminal_enter_raw();
    return true;
}

void say_output_cut(const struct policy *policy)
{
    say("the command's output passed its limit of %s, and the rest is dropped; raise `output` "
        "under [limits]",
        size_text(policy->output_limit).text);
}

/* A word of ours must not block on a stderr that nobody reads, while there is a deadline to keep.
 */
static bool can_speak(const struct command *command)
{
    return !command->options->terminal && remote_job_drained(&command->job) &&
           poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) > 0;
}

/* Returns whether the signal stops the sandbox. */
static bool pass_on(struct command *command, int number)
{
    if (number == SIGWINCH)
        remote_job_resize(&command->job, terminal_size());
    else if (number)
        remote_job_signal(&command->job, number);
    bool task_gone = command->job.finished || command->sandbox->vm.ending;
    return signal_stops(number) && (task_gone || ++command->stop_requests >= STOP_REQUESTS_MAX);
}

static struct outcome await_end(struct command *command)
{
    struct sandbox *sandbox = command->sandbox;
    struct remote_job *job = &command->job;
    int64_t deadline = deadline_after(command->options->timeout);
    for (struct error error;;) {
        if (!remote_job_check_output(job, &error))
            return outcome_of_host(OUTCOME_ERROR, "%s", error.message);
        if (job->finished && remote_job_drained(job))
            return outcome_of_job(&job->result, sandbox->policy->memory);
        if (vm_has_ended(&sandbox->vm) && remote_job_drained(job))
            return sandbox->vm.end;
        if (clock_now() >= sandbox->deadline)
            return outcome_of_life_limit(sandbox);
        if (clock_now() >= deadline)
            return outcome_of_host(OUTCOME_TIMEOUT,
                                   "the command reached its time limit of %gs; raise --timeout",
                                   (double)command->options->timeout / SECOND);
        int number = sandbox_turn(sandbox, job, MIN(deadline, sandbox->deadline));
        if (pass_on(command, number))
            return outcome_of_stop(number);
        if (remote_job_output_cut(job) && !command->cut_told && can_speak(command)) {
            say_output_cut(sandbox->policy);
            command->cut_told = true;
        }
    }
}

static void await_silence(struct command *command, int64_t time)
{
    struct remote_job *job = &command->job;
    int64_t deadline = deadline_after(time);
    while (!((job->finished || vm_has_ended(&command->sandbox->vm)) && remote_job_drained(job)) &&
           clock_now() < deadline)
        if (signal_stops(sandbox_turn(command->sandbox, job, deadline)))
            return;
}

static void kill_task(struct command *command, bool wants_guest)
{
    channel_send_message(&command->sandbox->vm.channel, 0, MESSAGE_KILL_ALL, NULL);
    await_silence(command, LAST_OUTPUT_TIME);
    /* From here on, output that nobody reads is dropped, so that it cannot hold up the agent. */
    remote_job_close(&command->job);
    for (size_t i = 0; i < COUNT_OF(command->job.outputs); i++)
        receiver_advance(&command->job.outputs[i]);
    if (wants_guest)
        await_silence(command, AGENT_ANSWER_TIME);
}

static bool record_exit(const struct command *command, const struct outcome *outcome,
                        struct error *error)
{
    const struct remote_job *job = &command->job;
    json_t *fields = outcome_json(outcome);
    json_object_update_new(fields, json_pack("{sI sI sI sb sI}", "stdin_bytes",
                                             (json_int_t)job->input.total, "stdout_bytes",
                                             (json_int_t)job->outputs[0].total, "stderr_bytes",
                                             (json_int_t)job->outputs[1].total, "output_cut",
                                             remote_job_output_cut(job), "oom_kills",
                                             (json_int_t)job->result.oom_kills));
    return audit_log_write(&command->sandbox->audit, "exit", fields, error);
}

struct command_report command_run(struct sandbox *sandbox, const struct command_options *options,
                                  bool wants_guest)
{
    struct command command = {.sandbox = sandbox, .options = options};
    struct error error;
    if (!begin(&command, &error))
        return (struct command_report){.outcome =
                                           outcome_of_host(OUTCOME_ERROR, "%s", error.message)};

    struct command_report report = {.outcome = await_end(&command)};
    if (!command.job.finished)
        kill_task(&command, wants_guest);
    remote_job_close(&command.job);
    terminal_restore();
    report.output_cut = remote_job_output_cut(&command.job);
    report.cut_told = command.cut_told;
    report.oom_kills = command.job.result.oom_kills;
    report.guest_answers = command.job.finished && !vm_has_ended(&sandbox->vm);
    if (!record_exit(&command, &report.outcome, &error)) {
        report.outcome = outcome_of_host(OUTCOME_ERROR, "%s", error.message);
        report.guest_answers = false;
    }
    return report;
}
