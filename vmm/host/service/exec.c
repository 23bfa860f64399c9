/* The request exec. The client hands over its own stdin, stdout and stderr, so a command's bytes
 * pass through no other process of ours. */
#include <signal.h>
#include <string.h>

#include "host/sandbox/result.h"
#include "host/service/detached.h"
#include "host/service/settings.h"
#include "lib/formats/exact.h"
#include "lib/formats/json.h"

static bool take_switch(const json_t *request, const char *key, bool *value, struct error *error)
{
    const json_t *field = json_object_get(request, key);
    *value = json_is_true(field);
    return !field || json_is_boolean(field) || session_malformed(key, error);
}

static bool take_size(const json_t *pair, struct terminal_size *size)
{
    json_int_t rows = json_integer_value(json_array_get(pair, 0));
    json_int_t columns = json_integer_value(json_array_get(pair, 1));
    *size = (struct terminal_size){(uint32_t)rows, (uint32_t)columns};
    return rows > 0 && rows <= UINT16_MAX && columns > 0 && columns <= UINT16_MAX;
}

static bool take_timeout(const json_t *field, int64_t *timeout)
{
    enum { YEARS_MAX = 100, SECONDS_PER_YEAR = 366 * 24 * 3600 };
    json_int_t milliseconds = json_integer_value(field);
    if (milliseconds <= 0 || milliseconds / 1000 / SECONDS_PER_YEAR > YEARS_MAX)
        return !field || json_is_null(field);
    *timeout = milliseconds * MILLISECOND;
    return true;
}

static bool are_assignments(const struct string_list *variables)
{
    for (size_t i = 0; i < variables->count; i++)
        if (variables->items[i][0] == '=' || !strchr(variables->items[i], '='))
            return false;
    return true;
}

static bool take_options(const json_t *request, struct command_options *options,
                         struct error *error)
{
    const json_t *size = json_object_get(request, "size");
    if (!exact_texts(json_object_get(request, "argv"), &options->arguments) ||
        options->arguments.count == 0)
        return session_malformed("argv", error);
    if (!exact_texts(json_object_get(request, "env"), &options->environment) ||
        !are_assignments(&options->environment))
        return session_malformed("env", error);
    if (size && !take_size(size, &options->size))
        return session_malformed("size", error);
    if (!take_timeout(json_object_get(request, "timeout_ms"), &options->timeout))
        return session_malformed("timeout_ms", error);
    return take_switch(request, "stdin", &options->forward_stdin, error) &&
           take_switch(request, "tty", &options->terminal, error) &&
           take_switch(request, "detach", &options->detached, error);
}

static bool begin(struct session *session, const json_t *request, struct error *error)
{
    __attribute__((cleanup(command_options_free))) struct command_options options = {
        .skips_entrypoint = true, .size = {24, 80}};
    AUTO_FREE char *folder = NULL;
    AUTO_FREE char *user = NULL;
    if (!exact_text(json_object_get(request, "workdir"), &folder) || (folder && *folder != '/'))
        return session_malformed("workdir", error);
    if (!exact_text(json_object_get(request, "user"), &user))
        return session_malformed("user", error);
    if (!take_options(request, &options, error))
        return false;
    options.folder = folder;
    options.user = user;

    __attribute__((cleanup(service_settings_free))) struct service_settings settings = {0};
    json_t *service = json_object_get(request, "service");
    if (service && !options.detached)
        return fail(error, "a service must be detached");
    if (service && !service_settings_read(service, &settings, error))
        return false;
    options.service = service ? &settings : NULL;

    const struct descriptor_set *given = &session->connection.received;
    int journal = session->service->journal.pipe[1];
    if (given->count != (options.detached ? 0 : STREAM_COUNT) ||
        (options.detached && options.forward_stdin))
        return fail(error, "a command needs three descriptors, unless it is detached: it then has "
                           "none, and no stdin");
    session->detached = options.detached;
    if (!command_begin(&session->command, session->sandbox, &options,
                       options.detached ? (int[]){-1, journal, journal} : given->fds, error))
        return false;
    if (options.detached)
        detached_add(session->service, &session->command);
    return true;
}

static void watch(const struct session *session, struct turn *turn)
{
    command_watch(&session->command, turn);
}

static void hear(struct session *session, const json_t *message)
{
    json_int_t number = json_integer_value(json_object_get(message, "signal"));
    struct terminal_size size;
    if (number > 0 && number < NSIG)
        command_signal(&session->command, (int)number);
    if (take_size(json_object_get(message, "size"), &size))
        remote_job_resize(&session->command.job, size);
}

static json_t *describe_result(const struct command *command)
{
    AUTO_STRINGS struct string_list kernel_log = {0};
    if (command->outcome.kind == OUTCOME_GUEST_CRASH)
        kernel_log_last_lines(&sandbox_vm(command->sandbox)->log, &kernel_log);
    json_t *warnings = json_array();
    warnings_add(warnings, command_cut_warning(command));
    warnings_add(warnings, command_memory_warning(command));
    json_int_t milliseconds = (clock_now() - command->began) / MILLISECOND;
    json_t *result = result_new(outcome_json(&command->outcome), command->sandbox);
    json_object_update_new(result,
                           json_pack("{sI so s{sI sI} sb so}", "job", (json_int_t)command->job.id,
                                     "kernel_log", json_texts(&kernel_log), "timings", "command_ms",
                                     milliseconds, "total_ms", milliseconds, "output_cut",
                                     remote_job_output_cut(&command->job), "warnings", warnings));
    return result;
}

/* Nobody else would hear why a detached command could not run. */
static void note_in_journal(struct journal *journal, const struct command *command)
{
    AUTO_FREE char *line =
        heap_format("cordon: job %u: %s\n", command->job.id, command->outcome.reason.message);
    journal_advance(journal);
    journal_add(journal, line, strlen(line));
}

static bool advance(struct session *session)
{
    struct command *command = &session->command;
    struct outcome abandoned = outcome_of_host(OUTCOME_STOPPED, "its client left");
    abandoned.signal = SIGKILL;
    if (session->detached && command->job.started)
        session_answer(session, json_pack("{sI}", "job", (json_int_t)command->job.id));
    /* Even a command that has just ended may have done so only because its reader went too. */
    if (session->connection.closed && !session->detached && !service_is_ending(session->service))
        command_cut_short(command, abandoned);
    if (!command_advance(command)) {
        if (service_is_ending(session->service))
            command_cut_short(command, service_outcome_for_jobs(session->service));
        return true;
    }
    command_end(command);
    if (session->detached)
        detached_finish(session->service, command, describe_result(command));
    if (session->detached && command->outcome.reason.message[0])
        note_in_journal(&session->service->journal, command);
    if (session->detached)
        session_refuse(session, command->outcome.reason.message[0]
                                    ? &command->outcome.reason
                                    : &(struct error){"the guest never started the command"});
    else
        session_answer(session, json_pack("{so}", "result", describe_result(command)));
    return false;
}

const struct request_kind exec_kind = {
    .name = "exec",
    .keys = (const char *[]){"argv", "env", "workdir", "user", "stdin", "tty", "size", "detach",
                             "timeout_ms", "service", NULL},
    .fds_most = STREAM_COUNT,
    .needs_guest = true,
    .begin = begin,
    .watch = watch,
    .hear = hear,
    .advance = advance,
};
