#include "supervisor/run.h"

#include <signal.h>

#include "base/text.h"
#include "supervisor/host.h"
#include "supervisor/outputs.h"
#include "supervisor/records.h"

void run_begin(struct run *run)
{
    *run = (struct run){.outputs = json_array(), .began = clock_now()};
}

static void collect(struct run *run)
{
    struct error error;
    if (outputs_collect(&run->sandbox, run->command.guest_answers, run->outputs, &error))
        return;
    /* A run that lost an output must not look like one that the task ended by itself. */
    if (run->outcome.kind != OUTCOME_EXITED && run->outcome.kind != OUTCOME_SIGNALED)
        run->output_failure = error;
    else if (vm_has_ended(&run->sandbox.vm))
        run->outcome = outcome_of_host(run->sandbox.vm.end.kind, "%s", error.message);
    else
        run->outcome = outcome_of_host(OUTCOME_ERROR, "%s", error.message);
}

static void run_phases(struct run *run, const struct command_options *command)
{
    struct sandbox *sandbox = &run->sandbox;
    struct error error;
    if (!sandbox_prepare(sandbox, &run->outcome))
        return;
    if (!outputs_prepare(sandbox->policy, &error)) {
        run->outcome = outcome_of_host(OUTCOME_ERROR, "%s", error.message);
        return;
    }
    run->prepared = clock_now();
    if (!sandbox_boot(sandbox, &run->outcome))
        return;
    run->booted = clock_now();
    run->command = command_run(sandbox, command, sandbox->policy->output_count > 0);
    run->outcome = run->command.outcome;
    run->commanded = clock_now();
    collect(run);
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

void run_execute(struct run *run, const struct policy *policy, const struct start_options *start,
                 const struct command_options *command)
{
    struct sandbox *sandbox = &run->sandbox;
    *sandbox = sandbox_new(policy, start);
    run_phases(run, command);
    vm_signal(&sandbox->vm, SIGKILL);
    /* A guest cannot hide a device fault behind an exit that it reports just before. */
    if (sandbox->vm.end_explained && sandbox->vm.end.kind == OUTCOME_TRIPWIRE)
        run->outcome = sandbox->vm.end;
    run->ended = clock_now();
    if (run->outcome.kind == OUTCOME_GUEST_CRASH)
        kernel_log_last_lines(&sandbox->vm.log, &run->kernel_log);

    struct error error;
    if (sandbox->audit.path && !sandbox->audit.broken &&
        !(audit_log_write(&sandbox->audit, "end", describe_end(run), &error) &&
          audit_log_sync(&sandbox->audit, &error)))
        run->outcome = outcome_of_host(OUTCOME_ERROR, "%s", error.message);
}

json_t *run_result(const struct run *run)
{
    const struct audit_log *audit = &run->sandbox.audit;
    const struct start_options *options = run->sandbox.options;
    json_t *result = json_pack("{si}", "format", RESULT_FORMAT);
    json_object_update_new(result, describe_end(run));
    json_object_update_new(
        result,
        json_pack("{ss? so ss? ss so sb sO}", "id", audit->path ? audit->run_id : NULL, "audit_log",
                  json_text(audit->path), "audit_hash", audit->count ? audit->head.hex : NULL,
                  "host", host_kind_name(host_kind()), "labels",
                  options ? labels_json(&options->labels) : json_object(), "output_cut",
                  run->command.output_cut, "outputs", run->outputs));
    return result;
}

void run_explain(const struct run *run)
{
    if (run->command.output_cut && !run->command.cut_told)
        say_output_cut(run->sandbox.policy);
    if (run->command.oom_kills > 0 && run->outcome.kind != OUTCOME_OUT_OF_MEMORY)
        say("the guest ran out of memory, and killed %u of the task's processes",
            run->command.oom_kills);
    for (size_t i = 0; i < json_array_size(run->outputs); i++) {
        const json_t *output = json_array_get(run->outputs, i);
        const char *skipped = json_string_value(json_object_get(output, "first_skipped"));
        if (skipped)
            say("[output %s]: left out %s, and any other socket, pipe, device or link that leads "
                "out",
                json_string_value(json_object_get(output, "name")), skipped);
    }
    if (run->outcome.reason.message[0])
        say("%s%s", run->outcome.reason.message,
            run->kernel_log.count ? "; the kernel's last lines:" : "");
    for (size_t i = 0; i < run->kernel_log.count; i++)
        say("| %s", run->kernel_log.items[i]);
    if (run->output_failure.message[0])
        say("%s", run->output_failure.message);
}

void run_close(struct run *run)
{
    if (run->sandbox.policy)
        sandbox_close(&run->sandbox);
    string_list_free(&run->kernel_log);
    json_decref(run->outputs);
}
