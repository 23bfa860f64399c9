#include "oci/returns.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/janitor.h"
#include "base/path.h"
#include "base/places.h"
#include "oci/merge.h"
#include "protocol/tree.h"
#include "supervisor/copier.h"
#include "supervisor/left_out.h"
#include "supervisor/result.h"
#include "supervisor/retrieval.h"

struct copy {
    struct retrieval retrieval;
    const struct bind *bind;
    bool guest_answers;
};

/* Returns whether the helper's report can be gone by. */
static bool receive(struct copy *copy, int staging)
{
    struct sandbox *sandbox = copy->retrieval.sandbox;
    struct copyout_report *report = &copy->retrieval.report;
    struct copier copier;
    struct copier_plan plan = {
        sandbox->waivers, {.size_limit = sandbox->policy->disk, .is_item = true}, staging, -1, -1};
    int tree = copier_start(&copier, &plan, &report->error);
    if (tree < 0)
        return false;
    AUTO_BUFFER struct buffer body = {0};
    struct remote_job job;
    struct error error;
    uint32_t input = copy->bind->input;
    pack_request_encode(
        &(struct pack_request){sandbox->policy->inputs[input].path, input, PACK_AS_CHANGES}, &body);
    sandbox_begin_job(sandbox, &job, MESSAGE_PACK, &body,
                      (struct endpoint[]){NO_ENDPOINT, endpoint_own(tree), NO_ENDPOINT});
    copy->guest_answers = retrieval_relay(sandbox, &job, &error);
    sandbox_end_job(sandbox, &job);
    bool reported = copier_finish(&copier, report);
    if (report->cut_off && (!copy->guest_answers || job.result.reason.message[0]))
        report->error = copy->guest_answers ? job.result.reason : error;
    return reported;
}

/* A folder's changes are staged inside it, so that they can be renamed into place. */
static int open_beside(const struct bind *bind, struct error *error)
{
    int folder = openat(bind->held, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FREE char *cache = folder < 0 && errno == ENOTDIR ? place_of_cache(error) : NULL;
    return cache ? open(cache, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : folder;
}

static bool bring_back(struct retrieval *retrieval)
{
    struct copy *copy = (struct copy *)retrieval;
    struct copyout_report *report = &retrieval->report;
    const struct bind *bind = copy->bind;
    AUTO_FREE char *name = heap_format(PARTIAL_PREFIX "%s", retrieval->sandbox->audit.run_id);
    AUTO_CLOSE int beside = open_beside(bind, &report->error);
    AUTO_FREE char *link = heap_format("/proc/self/fd/%d/%s", beside, name);
    AUTO_FREE char *path = path_resolve(link);
    AUTO_JANITOR struct janitor janitor = path ? janitor_start(path) : NO_JANITOR;
    AUTO_CLOSE int staging =
        beside >= 0 && mkdirat(beside, name, 0700) == 0
            ? openat(beside, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
            : -1;
    if (staging < 0) {
        error_set_errno(&report->error, "cannot write there");
        return true;
    }
    struct merge merge = {.uid = bind->uid,
                          .gid = bind->gid,
                          .untouchable = &retrieval->sandbox->policy->inputs[bind->input].exclude};
    struct error error;
    if (receive(copy, staging) &&
        !merge_changes(&merge, staging, bind->held, report->complete, &error)) {
        report->complete = false;
        error_set(&report->error, "%s; the rest is kept in the folder %s", error.message, name);
        return true;
    }
    remove_tree(beside, name);
    return copy->guest_answers;
}

static bool record(struct run *run, const struct copy *copy, struct error *error)
{
    const struct copyout_report *report = &copy->retrieval.report;
    const char *source = copy->bind->source;
    const char *name = run->sandbox.policy->inputs[copy->bind->input].name;
    AUTO_FREE char *prefix = heap_format("%s: ", source);
    json_t *fields = retrieval_describe(&copy->retrieval, name, source, true);
    left_out_explain(json_object_get(fields, "left_out"), report->skipped, prefix, run->warnings);
    return audit_log_write(&run->sandbox.audit, "output", fields, error) &&
           (report->complete || fail(error, "the changes to %s did not all come back: %s", source,
                                     report->error.message));
}

void returns_collect(struct run *run, const struct plan *plan)
{
    struct sandbox *sandbox = &run->sandbox;
    for (const struct bind *bind = plan->binds; bind < plan->binds + plan->bind_count; bind++) {
        if (bind->held < 0)
            continue;
        struct copy copy = {
            .retrieval = {sandbox, bring_back}, .bind = bind, .guest_answers = true};
        struct error error;
        retrieval_run(&copy.retrieval);
        if (record(run, &copy, &error))
            continue;
        /* A container that lost its work must not look like one that ended as it was meant to. */
        if (outcome_is_orderly(&run->outcome))
            run->outcome = outcome_of_host(OUTCOME_ERROR, "%s", error.message);
        else
            warnings_add(run->warnings, heap_string(error.message));
    }
}
