#include "supervisor/outputs.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "protocol/copyout.h"
#include "supervisor/staging.h"

/* A guest cannot hold its supervisor by sending an output slowly, or for ever. */
#define STALL_TIME (60 * SECOND)
#define COPY_TIME_MAX (3600 * SECOND)
enum { PROGRESS_STEP = 64 * 1024 };

struct copy {
    struct sandbox *sandbox;
    const struct policy_output *output;
    const char *program;
    struct helper helper;
    struct remote_job job;
    bool reported;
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
    AUTO_CLOSE int file = memfd_create("extents", MFD_CLOEXEC);
    extent_map_encode(map, &encoded);
    return file >= 0 && write_all_at(file, buffer_bytes(&encoded), encoded.length, 0)
               ? descriptor_take(&file)
               : -1;
}

static bool begin(struct copy *copy, int target, struct error *error)
{
    struct sandbox *sandbox = copy->sandbox;
    const struct policy_input *input =
        copy->output->changes ? policy_find_input(sandbox->policy, copy->output->changes) : NULL;
    struct pack_request request = {copy->output->path, PACK_EVERYTHING};
    if (input)
        request = (struct pack_request){input->path, (uint32_t)(input - sandbox->policy->inputs)};
    AUTO_CLOSE int extents = input ? extent_file(&sandbox->inputs[request.against_input].map) : -1;
    int ends[2];
    if ((input && extents < 0) || pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot prepare the copy");
    AUTO_CLOSE int tree = ends[0];
    AUTO_CLOSE int tree_writer = ends[1];

    const int fds[] = {tree, target, input ? sandbox->input_disk : -1, extents};
    struct copyout_job job = {.size_limit = copy->output->size};
    copy->program = input ? "cordon-patch" : "cordon-copyout";
    if (!helper_start(&copy->helper,
                      &(struct helper_spec){copy->program, sandbox->waivers, &job, sizeof job, fds,
                                            COUNT_OF(fds)},
                      error))
        return false;
    AUTO_BUFFER struct buffer body = {0};
    pack_request_encode(&request, &body);
    sandbox_begin_job(
        sandbox, &copy->job, MESSAGE_PACK, &body,
        (struct endpoint[]){NO_ENDPOINT, endpoint_own(descriptor_take(&tree_writer)), NO_ENDPOINT});
    return true;
}

/* Fails if the guest cannot be asked for anything more. */
static bool relay(struct copy *copy, struct error *error)
{
    struct remote_job *job = &copy->job;
    int64_t last_deadline = deadline_after(COPY_TIME_MAX);
    int64_t deadline = deadline_after(STALL_TIME);
    for (uint64_t progress = 0; !job->finished || !remote_job_drained(job);) {
        if (vm_has_ended(&copy->sandbox->vm) && remote_job_drained(job))
            return fail(error, "%s", copy->sandbox->vm.end.reason.message);
        if (clock_now() >= deadline)
            return fail(error, "the guest took too long to send it");
        int number = sandbox_turn(copy->sandbox, job, deadline);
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

static void await_report(struct copy *copy)
{
    struct copyout_report *report = &copy->report;
    struct pollfd control = {.fd = copy->helper.control, .events = POLLIN};
    copy->reported = poll(&control, 1, STALL_TIME / MILLISECOND) > 0 &&
                     recv(control.fd, report, sizeof *report, MSG_DONTWAIT) == sizeof *report;
    int status = helper_end(&copy->helper);
    report->error.message[sizeof report->error.message - 1] = '\0';
    report->first_skipped[sizeof report->first_skipped - 1] = '\0';
    report->digest.hex[sizeof report->digest.hex - 1] = '\0';
    if (!copy->reported) {
        *report = (struct copyout_report){0};
        helper_explain_death(copy->program, status, &report->error);
    }
}

/* Leaves the result in `copy->report`. Returns whether the guest still answers. */
static bool copy_output(struct copy *copy)
{
    struct copyout_report *report = &copy->report;
    struct error error;
    AUTO_CLOSE int target = staging_open(copy->output, &report->error);
    if (target < 0)
        return true;
    if (!begin(copy, target, &report->error)) {
        staging_discard(copy->output);
        return true;
    }
    bool answers = relay(copy, &error);
    bool helper_left_first = copy->job.outputs[0].failure;
    remote_job_close(&copy->job);
    await_report(copy);
    if (!report->complete && copy->reported && !helper_left_first &&
        (!answers || copy->job.result.reason.message[0]))
        report->error = answers ? copy->job.result.reason : error;

    /* Whole files are worth keeping even when others are missing. A part of a patch is not. */
    if (copy->output->changes && !report->complete) {
        staging_discard(copy->output);
        *report = (struct copyout_report){.error = report->error};
    } else if (copy->reported && !staging_commit(copy->output, target, &report->error)) {
        report->complete = false;
    }
    return answers;
}

static json_t *describe(const struct copy *copy)
{
    const struct copyout_report *report = &copy->report;
    struct digest digest;
    return json_pack("{ss so sb ss? sI sI sI so so}", "name", copy->output->name, "to",
                     json_text(copy->output->to), "complete", report->complete, "sha256",
                     digest_parse(report->digest.hex, &digest) ? digest.hex : NULL, "files",
                     (json_int_t)report->files, "bytes", (json_int_t)report->bytes, "skipped",
                     (json_int_t)report->skipped, "first_skipped",
                     json_text(report->skipped ? report->first_skipped : NULL), "reason",
                     json_text(report->complete ? NULL : report->error.message));
}

bool outputs_collect(struct sandbox *sandbox, bool guest_answers, json_t *reports,
                     struct error *error)
{
    bool complete = true;
    /* Nothing may change the files while they are read. */
    if (sandbox->policy->output_count > 0)
        channel_send_message(&sandbox->vm.channel, 0, MESSAGE_KILL_ALL, NULL);
    for (size_t i = 0; i < sandbox->policy->output_count; i++) {
        struct copy copy = {
            .sandbox = sandbox, .output = &sandbox->policy->outputs[i], .helper = NO_HELPER};
        if (guest_answers)
            guest_answers = copy_output(&copy);
        else
            error_set(&copy.report.error, "the guest no longer answers");
        json_t *report = describe(&copy);
        json_array_append(reports, report);
        if (!audit_log_write(&sandbox->audit, "output", report, error))
            return false;
        if (complete && !copy.report.complete)
            complete = fail(error, "[output %s] is not complete: %s", copy.output->name,
                            copy.report.error.message);
    }
    return complete;
}
