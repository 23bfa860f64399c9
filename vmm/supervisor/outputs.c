#include "supervisor/outputs.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "supervisor/copier.h"
#include "supervisor/jobs.h"
#include "supervisor/left_out.h"
#include "supervisor/retrieval.h"
#include "supervisor/staging.h"

struct copy {
    struct retrieval retrieval;
    const struct policy_output *output;
    struct copier copier;
    struct remote_job job;
};

bool outputs_prepare(const struct policy *policy, struct error *error)
{
    for (size_t i = 0; i < policy->output_count; i++)
        if (!staging_prepare(&policy->outputs[i], error))
            return fail_within(error, "[output %s]", policy->outputs[i].name);
    return true;
}

static int extent_file(const struct packed_input *input)
{
    AUTO_BUFFER struct buffer encoded = {0};
    buffer_put_strings(&encoded, &input->withheld);
    extent_map_encode(&input->map, &encoded);
    return memory_file_of(&encoded);
}

static bool begin(struct copy *copy, int target, struct error *error)
{
    struct sandbox *sandbox = copy->retrieval.sandbox;
    struct pack_request request = {copy->output->path, PACK_EVERYTHING, false};
    const struct packed_input *input = NULL;
    for (uint32_t i = 0; copy->output->changes && i < sandbox->input_count; i++) {
        if (strcmp(sandbox->inputs[i].name, copy->output->changes) == 0) {
            input = &sandbox->inputs[i];
            request = (struct pack_request){input->path, i, false};
        }
    }
    AUTO_CLOSE int extents = input ? extent_file(input) : -1;
    if (input && extents < 0)
        return fail_errno(error, "cannot prepare the copy");
    struct copier_plan plan = {
        sandbox->waivers,
        {.size_limit = copy->output->size,
         .spool_limit = 2 * sandbox->policy->disk + (input ? input->bytes : 0)},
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

static bool copy_output(struct retrieval *retrieval)
{
    struct copy *copy = (struct copy *)retrieval;
    struct copyout_report *report = &retrieval->report;
    struct error error;
    AUTO_JANITOR struct janitor janitor = NO_JANITOR;
    AUTO_CLOSE int target = staging_open(copy->output, &janitor, &report->error);
    if (target < 0)
        return true;
    if (!begin(copy, target, &report->error)) {
        staging_discard(copy->output);
        return true;
    }
    bool answers = retrieval_relay(retrieval->sandbox, &copy->job, &error);
    bool helper_left_first = copy->job.outputs[0].failure;
    sandbox_end_job(retrieval->sandbox, &copy->job);
    bool reported = copier_finish(&copy->copier, report);
    if (!report->complete && reported && !helper_left_first &&
        (!answers || copy->job.result.reason.message[0]))
        report->error = answers ? copy->job.result.reason : error;

    /* Whole files are worth keeping even when others are missing. A part of a patch is not, and a
     * helper that died has not said which are whole. */
    if (!reported ||
        (!report->complete && (copy->output->changes || (!answers && report->files == 0)))) {
        staging_discard(copy->output);
        *report = (struct copyout_report){.error = report->error};
    } else if (!staging_commit(copy->output, target, &report->error)) {
        report->complete = false;
    }
    return answers;
}

bool outputs_collect(struct sandbox *sandbox, json_t *reports, json_t *warnings,
                     struct error *error)
{
    bool complete = true;
    for (const struct policy_output *output = sandbox->policy->outputs;
         output < sandbox->policy->outputs + sandbox->policy->output_count; output++) {
        struct copy copy = {.retrieval = {sandbox, copy_output}, .output = output};
        const struct copyout_report *report = &copy.retrieval.report;
        retrieval_run(&copy.retrieval);
        AUTO_FREE char *prefix = heap_format("[output %s]: ", output->name);
        json_t *fields = retrieval_describe(&copy.retrieval, output->name, output->to, false);
        left_out_explain(json_object_get(fields, "left_out"), report->skipped, prefix, warnings);
        json_array_append(reports, fields);
        if (!audit_log_write(&sandbox->audit, "output", fields, error))
            return false;
        if (complete && !report->complete)
            complete =
                fail(error, "[output %s] is not complete: %s", output->name, report->error.message);
    }
    return complete;
}
