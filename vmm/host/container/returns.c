#include "host/container/returns.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/sandbox/copier.h"
#include "host/sandbox/left_out.h"
#include "host/sandbox/result.h"
#include "host/sandbox/retrieval.h"
#include "lib/base/descriptor.h"
#include "lib/base/places.h"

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
    struct helper copier;
    struct copier_plan plan = {sandbox_plan(sandbox)->waivers,
                               {.size_limit = sandbox_plan(sandbox)->policy->disk, .is_item = true},
                               staging,
                               -1,
                               -1};
    int tree = copier_start(&copier, &plan, &report->error);
    if (tree < 0)
        return false;
    AUTO_BUFFER struct buffer body = {0};
    struct remote_job job;
    struct error error;
    uint32_t input = copy->bind->input;
    pack_request_encode(&(struct pack_request){sandbox_plan(sandbox)->policy->inputs[input].path,
                                               input, PACK_AS_CHANGES},
                        &body);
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

/* A file that is bound by itself must stay the same file, as others may have it mounted. */
static bool rewrite(int staging, int target, struct error *error)
{
    struct stat status;
    AUTO_CLOSE int from = openat(staging, TREE_CHANGED, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (from < 0 || fstat(from, &status) < 0 || !S_ISREG(status.st_mode))
        return true;
    AUTO_FREE char *path = heap_format("/proc/self/fd/%d", target);
    AUTO_CLOSE int to = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    return (to >= 0 && copy_file_content(from, to)) || fail_errno(error, "cannot write it");
}

static bool bring_back(struct retrieval *retrieval)
{
    struct copy *copy = (struct copy *)retrieval;
    struct copyout_report *report = &retrieval->report;
    const struct sandbox_plan *plan = sandbox_plan(retrieval->sandbox);
    const struct bind *bind = copy->bind;
    STAGING(staging);
    if (!staging_open(&staging, open_beside(bind, &report->error), true)) {
        error_set_errno(&report->error, "cannot write there");
        return true;
    }
    if (!receive(copy, staging.folder))
        return copy->guest_answers;
    /* Of a tree that is not whole, only the files are taken. */
    struct landing landing = {LAND_CHANGES, .takes_removals = report->complete, bind->uid,
                              bind->gid, .to = "."};
    snprintf(landing.from, sizeof landing.from, "%s", staging.name.text);
    struct stat status;
    struct error error;
    if (fstat(bind->held, &status) == 0 && S_ISREG(status.st_mode)
            ? rewrite(staging.folder, bind->held, &error)
            : copier_land(plan->waivers, &landing, &staging,
                          &plan->policy->inputs[bind->input].exclude, &error))
        return copy->guest_answers;
    report->complete = false;
    staging.is_kept = true;
    error_set(&report->error, "%s; the rest is kept in the folder %s", error.message, landing.from);
    return true;
}

static bool record(struct run *run, const struct copy *copy, struct error *error)
{
    const struct copyout_report *report = &copy->retrieval.report;
    const char *source = copy->bind->source;
    const char *name = run->plan.policy->inputs[copy->bind->input].name;
    AUTO_FREE char *prefix = heap_format("%s: ", source);
    json_t *fields = retrieval_describe(&copy->retrieval, name, source, true);
    left_out_explain(json_object_get(fields, "left_out"), report->skipped, prefix, run->warnings);
    return sandbox_record(run->sandbox, "output", fields, error) &&
           (report->complete || fail(error, "the changes to %s did not all come back: %s", source,
                                     report->error.message));
}

void returns_collect(struct run *run, const struct plan *plan)
{
    struct sandbox *sandbox = run->sandbox;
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
        if (!ending_offer(sandbox_ending(sandbox), outcome_of_error(&error)))
            warnings_add(run->warnings, heap_string(error.message));
    }
}
