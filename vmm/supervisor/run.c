#include "supervisor/run.h"

#include <signal.h>
#include <unistd.h>

#include "base/text.h"
#include "protocol/terminal.h"
#include "supervisor/boot.h"
#include "supervisor/copier.h"
#include "supervisor/firing.h"
#include "supervisor/outputs.h"
#include "supervisor/result.h"

void run_begin(struct run *run)
{
    *run = (struct run){.outputs = json_array(), .warnings = json_array(), .began = clock_now()};
}

bool run_start(struct run *run, const struct policy *policy, const struct start_options *start)
{
    struct sandbox *sandbox = &run->sandbox;
    struct error error;
    *sandbox = sandbox_new(policy, start);
    if (!sandbox_prepare(sandbox, &run->outcome))
        return false;
    if (!outputs_prepare(sandbox->policy, &error)) {
        run->outcome = outcome_of_host(OUTCOME_ERROR, "%s", error.message);
        return false;
    }
    if (policy->output_count > 0 || start->returns_binds)
        copier_keep_programs();
    run->prepared = clock_now();
    if (!sandbox_boot(sandbox, &run->outcome))
        return false;
    if (*sandbox->why_cold.message)
        warnings_add(
            run->warnings,
            heap_format("the guest booted cold, as no template works: %s; --cold skips the attempt",
                        sandbox->why_cold.message));
    run->booted = clock_now();
    return true;
}

/* A word of ours must not block on a stderr that nobody reads, while there is a deadline to keep.
 */
static bool tell_of_cut(const struct command *command)
{
    AUTO_FREE char *warning = command_cut_warning(command);
    if (!warning || !remote_job_drained(&command->job) ||
        poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) <= 0)
        return false;
    say("%s", warning);
    return true;
}

void run_command_here(struct run *run, const struct command_options *options, int stdout_fd)
{
    struct command command;
    struct error error;
    if (!command_begin(&command, &run->sandbox, options,
                       (int[]){STDIN_FILENO, stdout_fd, STDERR_FILENO}, &error)) {
        run->outcome = outcome_of_host(OUTCOME_ERROR, "%s", error.message);
        return;
    }
    if (options->terminal && options->forward_stdin)
        terminal_enter_raw();
    bool cut_told = false;
    while (!command_advance(&command)) {
        TURN(turn);
        command_watch(&command, &turn);
        sandbox_watch(&run->sandbox, &turn);
        turn_wait(&turn);
        int number = sandbox_advance(&run->sandbox, &turn);
        if (number == SIGWINCH)
            remote_job_resize(&command.job, terminal_size());
        else if (number)
            command_signal(&command, number);
        cut_told = cut_told || (!options->terminal && tell_of_cut(&command));
    }
    command_end(&command);
    terminal_restore();
    run->outcome = command.outcome;
    run->output_cut = remote_job_output_cut(&command.job);
    warnings_add(run->warnings, cut_told ? NULL : command_cut_warning(&command));
    warnings_add(run->warnings, command_memory_warning(&command));
}

static void collect(struct run *run)
{
    struct error error;
    if (outputs_collect(&run->sandbox, run->outputs, run->warnings, &error))
        return;
    /* A run that lost an output must not look like one that ended as it was meant to. */
    if (!outcome_is_orderly(&run->outcome) || run->sandbox.tripwires.fate >= FATE_KILL)
        warnings_add(run->warnings, heap_string(error.message));
    else if (vm_has_ended(&run->sandbox.vm))
        run->outcome = outcome_of_host(run->sandbox.vm.end.kind, "%s", error.message);
    else
        run->outcome = outcome_of_host(OUTCOME_ERROR, "%s", error.message);
}

/* A task cannot hide a secret's misuse behind an exit that it reports just before. */
static void end_traffic(struct run *run)
{
    struct gateway *gateway = &run->sandbox.gateway;
    gateway_finish(gateway);
    tripwires_advance(&run->sandbox);
    if (gateway->failed &&
        (gateway->failure.kind == OUTCOME_TRIPWIRE || outcome_is_orderly(&run->outcome)))
        run->outcome = gateway->failure;
    if (gateway->network)
        run->denials = traffic_summarise(&gateway->traffic, run->warnings);
}

static void end_tripwires(struct run *run)
{
    struct sandbox *sandbox = &run->sandbox;
    const struct tripwires *tripwires = &sandbox->tripwires;
    if (tripwires->fate >= FATE_KILL)
        run->outcome = tripwires->outcome;
    for (size_t i = 0; i < json_array_size(tripwires->fired); i++) {
        const json_t *fired = json_array_get(tripwires->fired, i);
        AUTO_FREE char *line = fired_text(fired);
        if (tripwires->fate < FATE_KILL || i + 1 < json_array_size(tripwires->fired))
            json_array_append_new(run->warnings, json_text(line));
    }
    struct error error;
    run->attempts = attempts_summarise(&sandbox->attempts, run->warnings);
    if (!attempts_finish(&sandbox->attempts, &sandbox->audit, &error))
        run->outcome = outcome_of_host(OUTCOME_ERROR, "%s", error.message);
}

static json_t *span(int64_t from, int64_t to)
{
    return from && to ? json_integer((to - from) / MILLISECOND) : json_null();
}

static json_t *describe_end(const struct run *run)
{
    json_t *fields = outcome_json(&run->outcome);
    json_object_set_new(fields, "kernel_log", json_texts(&run->kernel_log));
    json_object_set_new(fields, "timings",
                        json_pack("{so so so so so}", "prepare_ms", span(run->began, run->prepared),
                                  "boot_ms", span(run->prepared, run->booted), "command_ms",
                                  span(run->booted, run->commanded), "outputs_ms",
                                  span(run->commanded, run->ended), "total_ms",
                                  span(run->began, run->ended ?: clock_now())));
    return fields;
}

void run_finish(struct run *run)
{
    struct sandbox *sandbox = &run->sandbox;
    run->commanded = run->booted ? clock_now() : 0;
    end_traffic(run);
    if (run->booted)
        collect(run);
    /* A guest cannot hide a read or a device fault behind an exit that it reports just before. */
    if (run->booted && !vm_has_ended(&sandbox->vm))
        sandbox_turn(sandbox, 0);
    vm_signal(&sandbox->vm, SIGKILL);
    end_tripwires(run);
    run->ended = clock_now();
    /* Only its log says why a user's kernel would not mount something. */
    bool was_refused =
        sandbox->kernel.is_users && !run->booted && run->outcome.kind == OUTCOME_ERROR;
    if (was_refused)
        kernel_log_drain(&sandbox->vm.log);
    if (run->outcome.kind == OUTCOME_GUEST_CRASH || was_refused)
        kernel_log_last_lines(&sandbox->vm.log, &run->kernel_log);

    struct error error;
    if (sandbox->audit.path && !sandbox->audit.broken &&
        !(audit_log_write(&sandbox->audit, "end", describe_end(run), &error) &&
          audit_log_sync(&sandbox->audit, &error)))
        run->outcome = outcome_of_host(OUTCOME_ERROR, "%s", error.message);
}

json_t *run_result(const struct run *run)
{
    json_t *result = result_new(describe_end(run), &run->sandbox);
    json_object_update_new(result, json_pack("{sb sO sO}", "output_cut", run->output_cut, "outputs",
                                             run->outputs, "warnings", run->warnings));
    json_object_set_new(result, "denials", json_incref(run->denials) ?: json_array());
    json_object_set_new(result, "attempts", json_incref(run->attempts) ?: json_array());
    json_object_set_new(result, "tripwires",
                        json_incref(run->sandbox.tripwires.fired) ?: json_array());
    return result;
}

json_t *result_of_refusal(const struct outcome *outcome)
{
    __attribute__((cleanup(run_close))) struct run run;
    run_begin(&run);
    run.outcome = *outcome;
    return run_result(&run);
}

void run_close(struct run *run)
{
    if (run->sandbox.policy)
        sandbox_close(&run->sandbox);
    string_list_free(&run->kernel_log);
    json_decref(run->outputs);
    json_decref(run->warnings);
    json_decref(run->denials);
    json_decref(run->attempts);
}
