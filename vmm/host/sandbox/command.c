#include "host/sandbox/command.h"

#include <string.h>
#include <sys/param.h>

#include "host/sandbox/secrets.h"
#include "lib/base/text.h"
#include "lib/formats/json.h"

#define LAST_OUTPUT_TIME (2 * SECOND)
#define DEFAULT_PATH "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

enum { STOP_REQUESTS_MAX = 3 };

void command_options_free(struct command_options *options)
{
    string_list_free(&options->arguments);
    string_list_free(&options->environment);
}

static void add_all(struct string_list *list, const struct string_list *more)
{
    for (size_t i = 0; i < more->count; i++)
        string_list_add(list, more->items[i]);
}

/* As in Docker, another entry point also does away with the image's command. */
static void choose_arguments(struct string_list *arguments, const struct image *image,
                             const struct command_options *options)
{
    bool own_entry = options->entrypoint || options->skips_entrypoint;
    if (options->entrypoint)
        string_list_add(arguments, options->entrypoint);
    if (!own_entry)
        add_all(arguments, &image->entrypoint);
    add_all(arguments,
            options->arguments.count || own_entry ? &options->arguments : &image->command);
}

/* An image's own command counts as one. */
static bool runs_entry_point(const struct image *image, const struct command_options *options)
{
    return !options->skips_entrypoint &&
           (options->entrypoint || image->entrypoint.count || !options->arguments.count);
}

static void add_variable(struct string_list *environment, const char *name, const char *value)
{
    AUTO_FREE char *assignment = heap_format("%s=%s", name, value);
    string_list_add(environment, assignment);
}

/* For programs that bring a trust store of their own; and each secret's placeholder. */
static void add_network_variables(struct string_list *environment, const struct sandbox *sandbox)
{
    static const char *const take_a_bundle[] = {
        "SSL_CERT_FILE",     "REQUESTS_CA_BUNDLE",
        "CURL_CA_BUNDLE",    "PIP_CERT",
        "GIT_SSL_CAINFO",    "AWS_CA_BUNDLE",
        "CARGO_HTTP_CAINFO", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
        "CONDA_SSL_VERIFY",  "HTTPLIB2_CA_CERTS",
        "NIX_SSL_CERT_FILE"};
    static const char *const take_an_addition[] = {"NODE_EXTRA_CA_CERTS", "DENO_CERT"};
    const struct network_policy *network = &sandbox_plan(sandbox)->policy->network;
    for (size_t i = 0; sandbox_gateway(sandbox)->ca && i < COUNT_OF(take_a_bundle); i++)
        add_variable(environment, take_a_bundle[i], GUEST_CA_BUNDLE);
    for (size_t i = 0; sandbox_gateway(sandbox)->ca && i < COUNT_OF(take_an_addition); i++)
        add_variable(environment, take_an_addition[i], GUEST_CA_FILE);
    for (size_t i = 0; i < network->secret_count; i++) {
        AUTO_FREE char *placeholder = secret_placeholder(&network->secrets[i]);
        add_variable(environment, network->secrets[i].name, placeholder);
    }
}

static struct exec_request make_request(const struct sandbox *sandbox,
                                        const struct command_options *options)
{
    struct exec_request request = {
        .folder = options->folder ?: sandbox_plan(sandbox)->image.folder,
        .user = options->user ?: sandbox_plan(sandbox)->user,
        .umask = role_is_containers(options->role) ? options->umask : 022,
        .forward_stdin = options->forward_stdin,
        .terminal_streams = options->terminal ? (1U << STREAM_COUNT) - 1 : 0,
        .size = options->size,
        .role = options->role,
        .container = options->container,
    };
    choose_arguments(&request.arguments, &sandbox_plan(sandbox)->image, options);
    if (role_is_containers(options->role)) {
        add_all(&request.environment, &options->environment);
        add_network_variables(&request.environment, sandbox);
        return request;
    }
    string_list_add(&request.environment, DEFAULT_PATH);
    if (options->terminal)
        string_list_add(&request.environment, "TERM=xterm");
    add_all(&request.environment, &sandbox_plan(sandbox)->image.environment);
    add_network_variables(&request.environment, sandbox);
    add_all(&request.environment, &options->environment);
    return request;
}

json_t *variable_names_json(const struct string_list *environment)
{
    json_t *names = json_array();
    for (size_t i = 0; i < environment->count; i++)
        json_array_append_new(
            names, json_bytes(environment->items[i], strcspn(environment->items[i], "=")));
    return names;
}

static json_t *describe(uint32_t job, const struct exec_request *request,
                        const struct command_options *options)
{
    return json_pack(
        "{sI so so so so sb sb sb so}", "job", (json_int_t)job, "argv",
        json_texts(&request->arguments), "env_names", variable_names_json(&options->environment),
        "workdir", json_text(request->folder), "user", json_text(request->user), "stdin",
        options->forward_stdin, "tty", options->terminal, "detached", options->detached,
        "timeout_ms", json_limit((uint64_t)(options->timeout / MILLISECOND)));
}

bool command_begin(struct command *command, struct sandbox *sandbox,
                   const struct command_options *options, const int fds[STREAM_COUNT],
                   struct error *error)
{
    __attribute__((cleanup(exec_request_free))) struct exec_request request =
        make_request(sandbox, options);
    AUTO_BUFFER struct buffer body = {0}, settings = {0};
    if (options->service || runs_entry_point(&sandbox_plan(sandbox)->image, options)) {
        service_settings_encode(options->service ?: &(struct service_settings){0}, &settings);
        request.role = CONTAINER_SERVICE;
        request.container = cursor_over(buffer_bytes(&settings), settings.length);
    }
    /* As in Docker, only a container's own command makes the folder that it is given. */
    bool must_be_there = options->skips_entrypoint && options->folder &&
                         request.role == CONTAINER_NONE &&
                         strcmp(options->folder, sandbox_plan(sandbox)->image.folder ?: "") != 0;
    AUTO_FREE char *folder =
        must_be_there ? heap_format("%s" FOLDER_MUST_BE_THERE, options->folder) : NULL;
    struct exec_request sent = request;
    sent.folder = folder ?: request.folder;
    exec_request_encode(&sent, &body);
    char *others[] = {(char *)options->folder ?: "", (char *)options->user ?: ""};
    if (!secrets_check_absent(sandbox_plan(sandbox), &request.arguments, error) ||
        !secrets_check_absent(sandbox_plan(sandbox),
                              &(struct string_list){others, COUNT_OF(others)}, error) ||
        !secrets_check_absent(sandbox_plan(sandbox), &request.environment, error))
        return false;
    if (request.arguments.count == 0)
        return fail(error, "there is no command to run; give one after --");
    if (body.length > FRAME_REQUEST_MAX)
        return fail(error, "the command and its variables are larger than %s; pass data on stdin",
                    size_text(FRAME_REQUEST_MAX).text);
    struct endpoint endpoints[STREAM_COUNT];
    const int used[] = {options->forward_stdin ? fds[STREAM_STDIN] : -1, fds[STREAM_STDOUT],
                        fds[STREAM_STDERR]};
    if (!remote_job_share_streams(endpoints, used, error))
        return false;
    if (!sandbox_record(sandbox, "exec",
                        describe(sandbox_jobs(sandbox)->last + 1, &request, options), error)) {
        remote_job_close_streams(endpoints);
        return false;
    }

    *command =
        (struct command){.sandbox = sandbox, .timeout = options->timeout, .began = clock_now()};
    sandbox_begin_job(sandbox, &command->job, MESSAGE_EXEC, &body, endpoints);
    command->job.output_limit = sandbox_plan(sandbox)->policy->output_limit;
    return true;
}

static int64_t own_deadline(const struct command *command)
{
    return command->timeout ? command->began + command->timeout : NEVER;
}

void command_watch(const struct command *command, struct turn *turn)
{
    turn_wake_at(turn, command->cut_short
                           ? command->ends_at
                           : MIN(own_deadline(command), sandbox_life(command->sandbox)->deadline));
}

void command_cut_short(struct command *command, struct outcome outcome)
{
    if (command->cut_short)
        return;
    command->cut_short = true;
    command->ends_at = deadline_after(LAST_OUTPUT_TIME);
    command->outcome = outcome;
    channel_send_message(command->job.channel, command->job.id, MESSAGE_KILL, NULL);
}

void command_signal(struct command *command, int number)
{
    remote_job_signal(&command->job, number);
    bool task_gone = command->job.finished || sandbox_vm(command->sandbox)->ending;
    if (signal_stops(number) && (task_gone || ++command->stop_requests >= STOP_REQUESTS_MAX))
        command_cut_short(command, outcome_of_stop(number));
}

bool command_advance(struct command *command)
{
    struct sandbox *sandbox = command->sandbox;
    const struct remote_job *job = &command->job;
    bool silent = (job->finished || sandbox_vm_end(sandbox)) && remote_job_drained(job);
    struct error error;
    if (!remote_job_check_streams(job, &error))
        command_cut_short(command, outcome_of_error(&error));
    else if (sandbox_ending(sandbox)->is_forced)
        command_cut_short(command, sandbox_ending(sandbox)->outcome);
    else if (silent && !command->cut_short)
        command->outcome = job->finished
                               ? outcome_of_job(&job->result, sandbox_plan(sandbox)->policy->memory)
                               : sandbox_vm(sandbox)->end;
    else if (clock_now() >= sandbox_life(sandbox)->deadline)
        command_cut_short(command, outcome_of_deadline(sandbox));
    else if (clock_now() >= own_deadline(command))
        command_cut_short(
            command, outcome_of_host(OUTCOME_TIMEOUT,
                                     "the command reached its time limit of %gs; raise --timeout",
                                     (double)command->timeout / SECOND));
    return silent || (command->cut_short && clock_now() >= command->ends_at);
}

void command_end(struct command *command)
{
    const struct remote_job *job = &command->job;
    sandbox_end_job(command->sandbox, &command->job);
    json_t *fields = json_pack("{sI}", "job", (json_int_t)job->id);
    json_object_update_new(fields, outcome_json(&command->outcome));
    json_object_update_new(fields, json_pack("{sI sI sI sb sI}", "stdin_bytes",
                                             (json_int_t)job->input.total, "stdout_bytes",
                                             (json_int_t)job->outputs[0].total, "stderr_bytes",
                                             (json_int_t)job->outputs[1].total, "output_cut",
                                             remote_job_output_cut(job), "oom_kills",
                                             (json_int_t)job->result.oom_kills));
    struct error error;
    if (!sandbox_record(command->sandbox, "exit", fields, &error))
        command->outcome = outcome_of_error(&error);
}

char *command_cut_warning(const struct command *command)
{
    if (!remote_job_output_cut(&command->job))
        return NULL;
    return heap_format("the command's output passed its limit of %s, and the rest is dropped; "
                       "raise `output` under [limits]",
                       size_text(command->job.output_limit).text);
}

char *command_memory_warning(const struct command *command)
{
    if (command->job.result.oom_kills == 0 || command->outcome.kind == OUTCOME_OUT_OF_MEMORY)
        return NULL;
    return heap_format("the guest ran out of memory, and killed %u of the task's processes",
                       command->job.result.oom_kills);
}
