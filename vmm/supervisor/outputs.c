#include "supervisor/outputs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "supervisor/copier.h"
#include "supervisor/jobs.h"
#include "supervisor/staging.h"

/* A guest cannot hold its supervisor by sending an output slowly, or for ever. */
#define STALL_TIME (60 * SECOND)
#define COPY_TIME_MAX (3600 * SECOND)
enum { PROGRESS_STEP = 64 * 1024 };

struct copy {
    struct sandbox *sandbox;
    const struct policy_output *output;
    struct copier copier;
    struct remote_job job;
    struct copyout_report report;
};

bool outputs_prepare(const struct policy *policy, struct error *error)
{
    for (size_t i = 0; i < policy->output_count; i++)
        if (!staging_prepare(&policy->outputs[i], error))
            return fail_within(error, "[output %s]", policy->outputs[i].name);
    return true;
}

static int extent_file(const struct extent_map *map)
{
    AUTO_BUFFER struct buffer encoded = {0};
    extent_map_encode(map, &encoded);
    return memory_file_of(&encoded);
}

static bool begin(struct copy *copy, int target, struct error *error)
{
    struct sandbox *sandbox = copy->sandbox;
    struct pack_request request = {copy->output->path, PACK_EVERYTHING, false};
    const struct packed_input *input = NULL;
    for (uint32_t i = 0; copy->output->changes && i < sandbox->input_count; i++) {
        if (strcmp(sandbox->inputs[i].name, copy->output->changes) == 0) {
            input = &sandbox->inputs[i];
            request = (struct pack_request){input->path, i, false};
        }
    }
    AUTO_CLOSE int extents = input ? extent_file(&input->map) : -1;
    if (input && extents < 0)
        return fail_errno(error, "cannot prepare the copy");
    struct copier_plan plan = {sandbox->waivers,
                               {.size_limit = copy->output->size},
                               target,
                               input ? sandbox->input_disk : -1,
                               extents};
    AUTO_CLOSE int tree_writer = copier_start(&copy->copier, &plan, error);
    if (tree_writer < 0)
        return false;

    AUTO_BUFFER struct buffer body = {0};
    pack_request_encode(&request, &body);
    sandbox_begin_job(
        sandbox, &copy->job, MESSAGE_PACK, &body,
        (struct endpoint[]){NO_ENDPOINT, endpoint_own(descriptor_take(&tree_writer)), NO_ENDPOINT});
    return true;
}

bool outputs_relay(struct sandbox *sandbox, struct remote_job *job, struct error *error)
{
    int64_t last_deadline = deadline_after(COPY_TIME_MAX);
    int64_t deadline = deadline_after(STALL_TIME);
    for (uint64_t progress = 0; !job->finished || !remote_job_drained(job);) {
        if (vm_has_ended(&sandbox->vm) && remote_job_drained(job))
            return fail(error, "%s", sandbox->vm.end.reason.message);
        if (clock_now() >= deadline)
            return fail(error, "the guest took too long to send it");
        int number = sandbox_turn(sandbox, deadline);
        if (signal_stops(number))
            return fail(error, "%s", outcome_of_stop(number).reason.message);
        /* What a guest sends after the helper has left is no progress. */
        if (job->outputs[0].to.fd >= 0 && job->outputs[0].total >= progress + PROGRESS_STEP) {
            progress = job->outputs[0].total;
            deadline = MIN(last_deadline, deadline_after(STALL_TIME));
        }
    }
    return true;
}

/* Leaves the result in `copy->report`. Returns whether the guest still answers. */
static bool copy_output(struct copy *copy)
{
    struct copyout_report *report = &copy->report;
    struct error error;
    AUTO_JANITOR struct janitor janitor = NO_JANITOR;
    AUTO_CLOSE int target = staging_open(copy->output, &janitor, &report->error);
    if (target < 0)
        return true;
    if (!begin(copy, target, &report->error)) {
        staging_discard(copy->output);
        return true;
    }
    bool answers = outputs_relay(copy->sandbox, &copy->job, &error);
    bool helper_left_first = copy->job.outputs[0].failure;
    sandbox_end_job(copy->sandbox, &copy->job);
    bool reported = copier_finish(&copy->copier, report);
    if (!report->complete && reported && !helper_left_first &&
        (!answers || copy->job.result.reason.message[0]))
        report->error = answers ? copy->job.result.reason : error;

    /* Whole files are worth keeping even when others are missing. A part of a patch is not, and a
     * helper that died has not said which are whole. */
    if (!reported || (copy->output->changes && !report->complete)) {
        staging_discard(copy->output);
        *report = (struct copyout_report){.error = report->error};
    } else if (!staging_commit(copy->output, target, &report->error)) {
        report->complete = false;
    }
    return answers;
}

json_t *outputs_describe(const char *name, const char *to, const struct copyout_report *report)
{
    struct digest digest;
    return json_pack("{so so sb ss? sI sI sI so so}", "name", json_text(name), "to", json_text(to),
                     "complete", report->complete, "sha256",
                     digest_parse(report->digest.hex, &digest) ? digest.hex : NULL, "files",
                     (json_int_t)report->files, "bytes", (json_int_t)report->bytes, "skipped",
                     (json_int_t)report->skipped, "first_skipped",
                     json_text(report->skipped ? report->first_skipped : NULL), "reason",
                     json_text(report->complete ? NULL : report->error.message));
}

bool outputs_end_task(struct sandbox *sandbox)
{
    if (sandbox->tripwires.fate >= FATE_KILL)
        return false;
    channel_send_message(&sandbox->vm.channel, 0, MESSAGE_KILL_ALL, NULL);
    channel_flush(&sandbox->vm.channel);
    sandbox_set_paused(sandbox, false);
    while (sandbox->job_count > 0 && !vm_has_ended(&sandbox->vm))
        if (signal_stops(sandbox_turn(sandbox, NEVER)))
            return false;
    return !vm_has_ended(&sandbox->vm);
}

void outputs_explain_silence(struct sandbox *sandbox, struct error *error)
{
    if (sandbox->tripwires.fate >= FATE_KILL)
        error_set(error, "a tripwire stopped the guest");
    else if (vm_has_ended(&sandbox->vm))
        error_set(error, "the guest no longer answers: %s", sandbox->vm.end.reason.message);
    else
        error_set(error, "the guest no longer answers");
}

bool outputs_collect(struct sandbox *sandbox, json_t *reports, struct error *error)
{
    bool complete = true;
    bool guest_answers =
        sandbox->policy->output_count > 0 && !sandbox->audit.broken && outputs_end_task(sandbox);
    for (size_t i = 0; i < sandbox->policy->output_count; i++) {
        struct copy copy = {
            .sandbox = sandbox,
            .output = &sandbox->policy->outputs[i],
        };
        if (guest_answers)
            guest_answers = copy_output(&copy);
        else
            outputs_explain_silence(sandbox, &copy.report.error);
        json_t *report = outputs_describe(copy.output->name, copy.output->to, &copy.report);
        json_array_append(reports, report);
        if (!audit_log_write(&sandbox->audit, "output", report, error))
            return false;
        if (complete && !copy.report.complete)
            complete = fail(error, "[output %s] is not complete: %s", copy.output->name,
                            copy.report.error.message);
    }
    return complete;
}
