#include "host/sandbox/run.h"

#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

#include "host/sandbox/boot.h"
#include "host/sandbox/capture.h"
#include "host/sandbox/copier.h"
#include "host/sandbox/firing.h"
#include "host/sandbox/outputs.h"
#include "host/sandbox/result.h"
#include "host/sandbox/shares.h"
#include "lib/base/text.h"
#include "lib/formats/json.h"
#include "lib/protocol/terminal.h"

bool run_start(struct run *run)
{
    run->outputs = json_array();
    run->warnings = json_array();
    run->sandbox = sandbox_open(&run->plan, sandbox_keep_frozen);
    struct ending *ending = sandbox_ending(run->sandbox);
    if (ending->is_due)
        return false;
    if (run->plan.policy->output_count > 0)
        copier_keep_programs();
    run->prepared = clock_now();
    struct error why_cold = {""};
    struct outcome failure;
    if (!sandbox_boot(run->sandbox, &why_cold, &failure)) {
        ending_offer(ending, failure);
        return false;
    }
    if (*why_cold.message)
        warnings_add(
            run->warnings,
            heap_format("the guest booted cold, as no template works: %s; --cold skips the attempt",
                        why_cold.message));
    sandbox_plan_drop_origin(&run->plan);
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

void run_command_here(struct run *run, const struct command_options *options)
{
    struct command command;
    struct error error;
    if (!command_begin(&command, run->sandbox, options,
                       (int[]){STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}, &error)) {
        ending_offer(sandbox_ending(run->sandbox), outcome_of_error(&error));
        return;
    }
    if (options->terminal && options->forward_stdin)
        terminal_enter_raw();
    bool cut_told = false;
    while (!command_advance(&command)) {
        TURN(turn);
        command_watch(&command, &turn);
        sandbox_watch(run->sandbox, &turn);
        turn_wait(&turn);
        int number = sandbox_advance(run->sandbox, &turn);
        if (number == SIGWINCH)
            remote_job_resize(&command.job, terminal_size());
        else if (number)
            command_signal(&command, number);
        cut_told = cut_told || (!options->terminal && tell_of_cut(&command));
    }
    command_end(&command);
    terminal_restore();
    ending_offer(sandbox_ending(run->sandbox), command.outcome);
    run->output_cut = remote_job_output_cut(&command.job);
    warnings_add(run->warnings, cut_told ? NULL : command_cut_warning(&command));
    warnings_add(run->warnings, command_memory_warning(&command));
}

static json_t *span(int64_t from, int64_t to)
{
    return from && to ? json_integer((to - from) / MILLISECOND) : json_null();
}

static json_t *describe_end(const struct run *run, const struct outcome *outcome)
{
    json_t *fields = outcome_json(outcome);
    json_object_set_new(fields, "kernel_log", json_texts(&run->kernel_log));
    json_object_set_new(
        fields, "timings",
        json_pack("{so so so so so}", "prepare_ms", span(run->plan.began, run->prepared), "boot_ms",
                  span(run->prepared, run->booted), "command_ms", span(run->booted, run->commanded),
                  "outputs_ms", span(run->commanded, run->ended), "total_ms",
                  span(run->plan.began, run->ended ?: clock_now())));
    return fields;
}

/* A run that lost an output must not look like one that ended as it was meant to. */
static void collect(struct run *run)
{
    struct error error;
    if (outputs_collect(run->sandbox, run->outputs, run->warnings, &error))
        return;
    const struct outcome *end = sandbox_vm_end(run->sandbox);
    if (!ending_offer(sandbox_ending(run->sandbox),
                      outcome_of_host(end ? end->kind : OUTCOME_ERROR, "%s", error.message)))
        warnings_add(run->warnings, heap_string(error.message));
}

/* The last of them is the run's own reason, if that has ended it. */
static void tell_of_tripwires(const struct tripwires *tripwires, json_t *warnings)
{
    size_t count = json_array_size(tripwires->fired);
    for (size_t i = 0; i + (tripwires->fate >= FATE_KILL) < count; i++)
        warnings_add(warnings, fired_text(json_array_get(tripwires->fired, i)));
}

static void record_recording(struct sandbox *sandbox)
{
    int file = sandbox_plan(sandbox)->recording;
    struct digest digest;
    if (sandbox_plan(sandbox)->recording_mode == RECORDING_MADE &&
        sandbox_log(sandbox)->count > 0 && flock(file, LOCK_SH) == 0 &&
        lseek(file, 0, SEEK_SET) == 0 && digest_of_file(file, &digest))
        sandbox_record(sandbox, "recorded", json_pack("{ss}", "sha256", digest.hex),
                       &(struct error){0});
    flock(file, LOCK_UN);
}

void run_finish(struct run *run)
{
    struct sandbox *sandbox = run->sandbox;
    struct ending *ending = sandbox_ending(sandbox);
    run->commanded = run->booted ? clock_now() : 0;
    sandbox_end_traffic(sandbox);
    record_recording(sandbox);
    run->denials = traffic_summarise(&sandbox_gateway(sandbox)->traffic, run->warnings);
    if (run->booted)
        collect(run);
    /* A guest cannot hide a read or a device fault behind an exit that it reports just before. */
    if (run->booted && !sandbox_vm_end(sandbox))
        sandbox_turn(sandbox, 0);
    sandbox_enter(sandbox, PHASE_OVER);
    tell_of_tripwires(sandbox_tripwires(sandbox), run->warnings);
    shares_summarise(sandbox_shares(sandbox), run->warnings);
    run->attempts = attempts_summarise(sandbox_attempts(sandbox), run->warnings);
    run->ended = clock_now();
    /* Only its log says why a user's kernel would not mount something. */
    if (ending->outcome.kind == OUTCOME_GUEST_CRASH ||
        (run->plan.kernel.is_users && !run->booted && ending->outcome.kind == OUTCOME_ERROR))
        kernel_log_last_lines(&sandbox_vm(sandbox)->log, &run->kernel_log);

    struct error error;
    if (sandbox_log(sandbox)->path && !sandbox_log(sandbox)->broken &&
        !(sandbox_record(sandbox, "end", describe_end(run, &ending->outcome), &error) &&
          sandbox_sync_log(sandbox, &error)))
        ending_overrule(ending, outcome_of_error(&error));
}

static json_t *result_of(const struct run *run, const struct outcome *outcome)
{
    json_t *result = result_new(describe_end(run, outcome), run->sandbox);
    json_object_set_new(result, "output_cut", json_boolean(run->output_cut));
    const char *const keys[] = {"outputs", "warnings", "denials", "attempts", "tripwires"};
    json_t *lists[] = {run->outputs, run->warnings, run->denials, run->attempts,
                       run->sandbox ? sandbox_tripwires(run->sandbox)->fired : NULL};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        json_object_set_new(result, keys[i], json_incref(lists[i]) ?: json_array());
    return result;
}

json_t *run_result(const struct run *run)
{
    return result_of(run, &sandbox_ending(run->sandbox)->outcome);
}

json_t *result_of_refusal(const struct outcome *outcome)
{
    return result_of(&(struct run){.plan.began = clock_now()}, outcome);
}

void run_close(struct run *run)
{
    sandbox_close(run->sandbox);
    sandbox_plan_close(&run->plan);
    string_list_free(&run->kernel_log);
    json_decref(run->outputs);
    json_decref(run->warnings);
    json_decref(run->denials);
    json_decref(run->attempts);
}
