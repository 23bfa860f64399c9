#include "host/sandbox/outputs.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "host/sandbox/copier.h"
#include "host/sandbox/left_out.h"
#include "host/sandbox/retrieval.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/protocol/tree.h"

struct copy {
    struct retrieval retrieval;
    const struct policy_output *output;
    struct helper copier;
    struct remote_job job;
};

static char *final_folder(const struct policy_output *output)
{
    return policy_output_is_file(output) ? path_parent(output->to) : heap_string(output->to);
}

static bool prepare(const struct policy_output *output, struct error *error)
{
    AUTO_FREE char *folder = final_folder(output);
    if (make_folders(folder, 0777) && access(folder, W_OK | X_OK) == 0)
        return true;
    error_set_errno(error, "cannot write to %s", folder);
    return fail_remedy(error, "name a `to` that you can write");
}

bool outputs_prepare(const struct policy *policy, struct error *error)
{
    for (size_t i = 0; i < policy->output_count; i++)
        if (!prepare(&policy->outputs[i], error))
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
    for (uint32_t i = 0; copy->output->changes && i < sandbox_plan(sandbox)->input_count; i++) {
        if (strcmp(sandbox_plan(sandbox)->inputs[i].name, copy->output->changes) == 0) {
            input = &sandbox_plan(sandbox)->inputs[i];
            request = (struct pack_request){input->path, i, false};
        }
    }
    bool is_of_image = copy->output->changes && !input;
    if (is_of_image)
        request = (struct pack_request){copy->output->changes, PACK_AGAINST_IMAGE, false};
    AUTO_CLOSE int extents = input ? extent_file(input) : -1;
    if (input && extents < 0)
        return fail_errno(error, "cannot prepare the copy");
    struct copier_plan plan = {
        sandbox_plan(sandbox)->waivers,
        {.size_limit = copy->output->size,
         .spool_limit = 2 * sandbox_plan(sandbox)->policy->disk +
                        (input ? input->bytes : sandbox_plan(sandbox)->policy->disk),
         .is_of_image = is_of_image},
        target,
        input ? sandbox_plan(sandbox)->input_disk : -1,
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

/* An empty folder or, for a patch, an empty file. -1 on failure. */
static int stage(const struct policy_output *output, struct staging *staging, struct error *error)
{
    AUTO_FREE char *folder = final_folder(output);
    int target = !staging_open(staging, open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC), true) ? -1
                 : output->changes ? openat(staging->folder, TREE_ITEM,
                                            O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)
                                   : descriptor_take(&staging->folder);
    if (target < 0)
        error_set_errno(error, "cannot write %s/%s", folder, staging->name.text);
    return target;
}

static bool land(const struct copy *copy, struct staging *staging, struct error *error)
{
    const struct policy_output *output = copy->output;
    struct landing landing = {.manner = LAND_NEW};
    snprintf(landing.from, sizeof landing.from, "%s%s", staging->name.text,
             output->changes ? "/" TREE_ITEM : "");
    snprintf(landing.to, sizeof landing.to, "%s",
             policy_output_is_file(output) ? path_name(output->to)
             : output->changes             ? "changes.patch"
                                           : ".");
    snprintf(landing.shown, sizeof landing.shown, "%s", output->changes ? landing.to : "");
    staging->is_kept =
        !copier_land(sandbox_plan(copy->retrieval.sandbox)->waivers, &landing, staging, error);
    if (!staging->is_kept)
        return true;
    AUTO_FREE char *folder = final_folder(output);
    error_prepend(error, "cannot move it into %s", output->to);
    return fail_remedy(error, "it is kept in %s/%s", folder, landing.from);
}

static bool copy_output(struct retrieval *retrieval)
{
    struct copy *copy = (struct copy *)retrieval;
    struct copyout_report *report = &retrieval->report;
    struct error error;
    STAGING(staging);
    AUTO_CLOSE int target = stage(copy->output, &staging, &report->error);
    if (target < 0 || !begin(copy, target, &report->error))
        return true;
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
        (!report->complete && (copy->output->changes || (!answers && report->files == 0))))
        *report = (struct copyout_report){.error = report->error};
    else if (!land(copy, &staging, &report->error))
        report->complete = false;
    return answers;
}

bool outputs_collect(struct sandbox *sandbox, json_t *reports, json_t *warnings,
                     struct error *error)
{
    bool complete = true;
    for (const struct policy_output *output = sandbox_plan(sandbox)->policy->outputs;
         output <
         sandbox_plan(sandbox)->policy->outputs + sandbox_plan(sandbox)->policy->output_count;
         output++) {
        struct copy copy = {.retrieval = {sandbox, copy_output}, .output = output};
        const struct copyout_report *report = &copy.retrieval.report;
        retrieval_run(&copy.retrieval);
        AUTO_FREE char *prefix = heap_format("[output %s]: ", output->name);
        json_t *fields = retrieval_describe(&copy.retrieval, output->name, output->to);
        left_out_explain(json_object_get(fields, "left_out"), report->skipped, prefix, warnings);
        json_array_append(reports, fields);
        if (!sandbox_record(sandbox, "output", fields, error))
            return false;
        if (complete && !report->complete)
            complete =
                fail(error, "[output %s] is not complete: %s", output->name, report->error.message);
    }
    return complete;
}
