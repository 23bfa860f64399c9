#include "host/sandbox/retrieval.h"

#include <sys/param.h>

#include "host/sandbox/left_out.h"
#include "host/sandbox/salvage.h"
#include "lib/formats/json.h"

/* A guest cannot hold its supervisor by sending an output slowly, or for ever. */
#define STALL_TIME (60 * SECOND)
#define COPY_TIME_MAX (3600 * SECOND)
enum { PROGRESS_STEP = 64 * 1024 };

bool retrieval_relay(struct sandbox *sandbox, struct remote_job *job, struct error *error)
{
    int64_t last_deadline = deadline_after(COPY_TIME_MAX);
    int64_t deadline = deadline_after(STALL_TIME);
    for (uint64_t progress = 0; !job->finished || !remote_job_drained(job);) {
        if (sandbox_vm_end(sandbox) && remote_job_drained(job))
            return fail(error, "%s", sandbox_vm(sandbox)->end.reason.message);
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

/* Returns whether the guest still answers. */
static bool end_task(struct sandbox *sandbox)
{
    if (sandbox_phase(sandbox) == PHASE_SILENT || sandbox_log(sandbox)->broken ||
        sandbox_tripwires(sandbox)->fate >= FATE_KILL)
        return false;
    if (sandbox_phase(sandbox) != PHASE_COLLECTING)
        sandbox_enter(sandbox, PHASE_COLLECTING);
    while (sandbox_jobs(sandbox)->count > 0 && !sandbox_vm_end(sandbox))
        if (signal_stops(sandbox_turn(sandbox, NEVER)))
            return false;
    return !sandbox_vm_end(sandbox);
}

static void explain_silence(struct sandbox *sandbox, struct error *error)
{
    if (sandbox_tripwires(sandbox)->fate >= FATE_KILL)
        error_set(error, "a tripwire stopped the guest");
    else if (sandbox_vm_end(sandbox))
        error_set(error, "the guest no longer answers: %s",
                  sandbox_vm(sandbox)->end.reason.message);
    else
        error_set(error, "the guest no longer answers");
}

static void salvage_it(struct retrieval *retrieval)
{
    struct copyout_report *report = &retrieval->report;
    struct error cause = report->error;
    struct machine machine;
    *report = (struct copyout_report){0};
    if (salvage_begin(retrieval->sandbox, &machine, &report->error))
        retrieval->copy(retrieval);
    if (sandbox_phase(retrieval->sandbox) == PHASE_SALVAGING)
        sandbox_drop_vm(retrieval->sandbox);
    retrieval->is_salvaged = report->complete || report->files > 0;
    if (report->complete)
        error_append(&cause, "; what had reached its disk is salvaged");
    else
        error_append(&cause, "; %s could be salvaged from its disk: %s",
                     report->files ? "not all" : "nothing", report->error.message);
    report->error = cause;
    report->complete = false;
}

void retrieval_run(struct retrieval *retrieval)
{
    struct sandbox *sandbox = retrieval->sandbox;
    if (!end_task(sandbox))
        explain_silence(sandbox, &retrieval->report.error);
    else if (retrieval->copy(retrieval))
        return;
    if (sandbox_phase(sandbox) != PHASE_SILENT)
        sandbox_enter(sandbox, PHASE_SILENT);
    if (!retrieval->report.complete && retrieval->report.files == 0 && salvage_is_possible(sandbox))
        salvage_it(retrieval);
}

json_t *retrieval_describe(const struct retrieval *retrieval, const char *name, const char *to)
{
    const struct copyout_report *report = &retrieval->report;
    struct digest digest;
    json_t *left_out = left_out_json(report, false);
    return json_pack("{so so sb sb ss? sI sI sI sO? so so}", "name", json_text(name), "to",
                     json_text(to), "complete", report->complete, "salvaged",
                     retrieval->is_salvaged, "sha256",
                     digest_parse(report->digest.hex, &digest) ? digest.hex : NULL, "files",
                     (json_int_t)report->files, "bytes", (json_int_t)report->bytes, "skipped",
                     (json_int_t)report->skipped, "first_skipped",
                     json_object_get(json_array_get(left_out, 0), "path"), "left_out", left_out,
                     "reason", json_text(report->complete ? NULL : report->error.message));
}
