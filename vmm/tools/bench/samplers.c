/* One round of each workload that runs in a sandbox. */
#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#include "bench/contract.h"
#include "lib/base/loop.h"
#include "lib/base/path.h"
#include "tools/bench/workload.h"

bool sample_start(struct trial *trial, double *value, struct error *error)
{
    AUTO_BOX struct box *box = box_new(trial->site, trial->backend, ROOT_BASE, NETWORK_NONE);
    LAUNCH(launch);
    if (!box_prepare(box, &launch, error) || !box_start(box, &launch, error) ||
        !box_finish(box, error))
        return false;
    *value = (double)(clock_now() - process_started_at()) / trial->workload->per;
    return true;
}

struct start {
    struct box *box;
    struct launch launch;
};

static bool start_all(struct start *starts, size_t count, size_t at_once, struct error *error)
{
    for (size_t begun = 0, done = 0; done < count;) {
        for (; begun < count && begun - done < at_once; begun++)
            if (!box_start(starts[begun].box, &starts[begun].launch, error))
                return false;
        TURN(turn);
        int64_t deadline = clock_now() + PATIENCE;
        for (size_t i = 0; i < begun; i++)
            if (starts[i].box->process.pid)
                turn_watch(&turn, starts[i].box->process.exit, POLLIN);
        turn_wake_at(&turn, deadline);
        turn_wait(&turn);
        if (interruption() || clock_now() >= deadline)
            return fail(error, "it did not exit in time");
        for (size_t i = 0; i < begun; i++) {
            if (!turn_ready(&turn, starts[i].box->process.exit, POLLIN))
                continue;
            if (!box_finish(starts[i].box, error))
                return false;
            done++;
        }
    }
    return true;
}

bool sample_start_rate(struct trial *trial, double *value, struct error *error)
{
    enum { AT_ONCE_MAX = 64 };
    size_t at_once = MIN(2 * host_cpus(), AT_ONCE_MAX);
    size_t count = trial->warming ? 1 : at_once * trial->amount;
    AUTO_FREE struct start *starts = heap_zeroed(count * sizeof *starts);
    PIDS(before);
    children_list(NULL, &before);
    bool going = true;
    for (size_t i = 0; going && i < count; i++) {
        starts[i].box = box_new(trial->site, trial->backend, ROOT_BASE, NETWORK_NONE);
        going = box_prepare(starts[i].box, &starts[i].launch, error);
    }
    int64_t begun = clock_now();
    going = going && start_all(starts, count, at_once, error) && children_settle(&before, error);
    *value = (double)count * SECOND / (double)(clock_now() - begun);
    for (size_t i = 0; i < count; i++) {
        box_free(&starts[i].box);
        launch_free(&starts[i].launch);
    }
    return going;
}

bool sample_exec(struct trial *trial, double *value, struct error *error)
{
    LAUNCH(launch);
    AUTO_BUFFER struct buffer printed = {0};
    if (!trial->backend->exec(trial->box, &launch, error) || !process_run(&launch, &printed, error))
        return false;
    *value = trial_figure(trial, clock_now() - process_started_at());
    return check_hello(&printed, error);
}

static bool ask(struct trial *trial, const char *verb, const char *text, uint64_t expected,
                double *value, struct error *error)
{
    AUTO_FREE char *number = heap_format("%" PRIu64, expected);
    if (!box_ask(trial->box, number, error, "%s %" PRIu64 " %s", verb, trial->amount, text))
        return false;
    *value = trial_figure(trial, trial->box->waited);
    return true;
}

bool sample_count(struct trial *trial, double *value, struct error *error)
{
    return ask(trial, trial->workload->verb, "", trial->amount, value, error);
}

/* The amount is in thousands of steps. Two steps are one with other constants, and so on. */
bool sample_compute(struct trial *trial, double *value, struct error *error)
{
    uint64_t state = 1, factor = STEP_FACTOR, addend = STEP_ADDEND;
    for (uint64_t steps = trial->amount * 1000; steps > 0; steps /= 2) {
        if (steps % 2)
            state = state * factor + addend;
        addend *= factor + 1;
        factor *= factor;
    }
    return ask(trial, trial->workload->verb, "", state, value, error);
}

bool sample_disk(struct trial *trial, double *value, struct error *error)
{
    const char *how = trial->backend->is_vm ? "direct" : "cached";
    return (!trial->warming || ask(trial, "write", how, trial->amount, value, error)) &&
           ask(trial, trial->workload->verb, how, trial->amount, value, error);
}

static bool sample_copy(struct trial *trial, bool inward, double *value, struct error *error)
{
    AUTO_FREE char *original = path_join(trial->box->folder, "original");
    AUTO_FREE char *copy = path_join(trial->box->folder, "copy");
    double unused;
    if ((trial->warming && !stamped_file_write(original, trial->amount, error)) ||
        (!inward && !box_copy(trial->box, original, trial->amount, true, error)))
        return false;
    unlink(copy);
    int64_t begun = clock_now();
    if (!box_copy(trial->box, inward ? original : copy, trial->amount, inward, error))
        return false;
    *value = trial_figure(trial, clock_now() - begun);
    return ask(trial, "check", "", trial->amount, &unused, error) &&
           (inward || stamped_file_check(copy, trial->amount, error));
}

bool sample_copy_in(struct trial *trial, double *value, struct error *error)
{
    return sample_copy(trial, true, value, error);
}

bool sample_copy_out(struct trial *trial, double *value, struct error *error)
{
    return sample_copy(trial, false, value, error);
}

bool sample_stream(struct trial *trial, double *value, struct error *error)
{
    AUTO_FREE char *server = heap_format("%s %u", trial->backend->server, trial->site->port);
    return ask(trial, trial->workload->verb, server, trial->amount, value, error);
}

/* The figure is for all of its runs together. */
bool sample_task(struct trial *trial, double *value, struct error *error)
{
    const struct workload *task = trial->workload;
    *value = 0;
    if (trial->warming &&
        !box_ask(trial->box, "copied", error,
                 "shell 0 cp -r " KIT_FOLDER "/tasks/. " WORK_FOLDER " && echo copied"))
        return false;
    for (uint64_t i = 0; i < trial->amount; i++) {
        if (!box_ask(trial->box, task->expected, error, "shell 0 cd " WORK_FOLDER " && %s",
                     trial->quick ? task->quick_verb : task->verb))
            return false;
        *value += (double)trial->box->waited / task->per;
    }
    return true;
}

bool sample_tls(struct trial *trial, double *value, struct error *error)
{
    unsigned port = trial->site->tls_port;
    bool large = trial->workload->more_is_better;
    AUTO_FREE char *direct = heap_format("--resolve " SERVER_NAME ":%u:127.0.0.1", port);
    /* A fragment is not sent, so each of these is the same request. */
    AUTO_FREE char *rest = large ? heap_string("large' -o /dev/null -w '%{size_download}'")
                                 : heap_format("small#[1-%" PRIu64 "]' | wc -c", trial->amount);
    AUTO_FREE char *script =
        heap_format("curl -sSfk %s %s 'https://" SERVER_NAME ":%u/%s", trial->workload->verb ?: "",
                    trial->backend->is_cordon ? "" : direct, port, rest);
    return ask(trial, "shell", script, trial->amount * (large ? BLOCK : 1), value, error);
}
