/* The method: sandboxes are started untimed, each trial is warmed up, and then every round takes
 * one sample of each backend, in a new order. */
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/formats/json.h"
#include "tools/bench/run.h"
#include "tools/report/reader.h"

void progress_clear(void)
{
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}

void progress(struct run *run, const char *format, ...)
{
    char doing[128];
    va_list values;
    va_start(values, format);
    vsnprintf(doing, sizeof doing, format, values);
    va_end(values);
    int seconds = (int)((clock_now() - run->begun) / SECOND);
    AUTO_FREE char *line = heap_format("%d:%02d [%zu/%zu] %s", seconds / 60, seconds % 60,
                                       run->done + 1, run->planned, doing);
    struct winsize window;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0) {
        fprintf(stderr, "\r\033[K%.*s", (window.ws_col ?: 80) - 1, line);
    } else if (!run->last_shown || clock_now() - run->last_shown > 15 * SECOND) {
        say("%s", line);
        run->last_shown = clock_now();
    }
}

bool trial_is_live(const struct trial *trial)
{
    return !interruption() && audit_is(trial->result, "state", "measured");
}

void trial_fail(struct trial *trial, const struct error *error)
{
    if (!trial_is_live(trial))
        return;
    progress_clear();
    say("%s failed under %s: %s", trial->workload->name, trial->backend->name, error->message);
    json_object_set_new(trial->result, "state", json_string("failed"));
    json_object_set_new(trial->result, "reason", json_text(error->message));
    json_array_clear(json_object_get(trial->result, "samples"));
}

void trial_record(struct trial *trial, double value)
{
    json_array_append_new(json_object_get(trial->result, "samples"), json_real(value));
    json_object_set_new(trial->result, "amount", json_integer((json_int_t)trial->amount));
}

void trial_sample(struct trial *trial)
{
    /* For what the host's kernel puts off, such as freeing a network namespace. */
    int64_t pause = trial->box ? 10 * MILLISECOND : 60 * MILLISECOND;
    struct error error;
    double value;
    PIDS(before);
    if (!trial_is_live(trial))
        return;
    children_list(NULL, &before);
    if (!trial->workload->sample(trial, &value, &error) || !children_settle(&before, &error)) {
        trial_fail(trial, &error);
        /* What the sandbox may still say would be taken for the next answer. */
        if (trial->box)
            trial->box->spoilt = true;
        else
            children_end(&before);
    } else if (!trial->warming) {
        trial_record(trial, value);
    }
    rest(pause, &error);
}

unsigned run_rounds(const struct run *run, const struct workload *workload)
{
    return run->plan->rounds ?: run->plan->quick ? (workload->quick_rounds ?: 1) : workload->rounds;
}

/* Backends differ a thousandfold at some work, so one amount cannot suit them all. */
static void warm_up(const struct run *run, struct trial *trial)
{
    int64_t goal = run->plan->quick ? 100 * MILLISECOND : 500 * MILLISECOND;
    uint64_t most = trial->workload->most;
    trial->warming = true;
    trial_sample(trial);
    for (bool first = true; trial_is_live(trial) && trial->amount < most; first = false) {
        /* The first time may have been slow only for being the first. */
        if (!first && trial->box->waited > goal * 2 / 3)
            break;
        double factor = MIN((double)goal / (double)trial->box->waited, 100);
        trial->amount = MIN(most, (uint64_t)((double)trial->amount * MAX(factor, 1)) + !first);
        trial_sample(trial);
    }
    trial->warming = false;
}

static void measure_rounds(struct run *run, struct trial *trials)
{
    const struct workload *workload = trials->workload;
    for (struct trial *trial = trials; trial < trials + BACKEND_COUNT; trial++)
        if (trial_is_live(trial)) {
            progress(run, "%s: warming up %s", workload->name, trial->backend->name);
            warm_up(run, trial);
        }
    unsigned rounds = run_rounds(run, workload);
    for (unsigned round = 1; round <= rounds && !interruption(); round++) {
        size_t order[BACKEND_COUNT] = {0};
        for (size_t i = 0; i < BACKEND_COUNT; i++) {
            size_t other = seeded_below(run->shuffling, i + 1);
            order[i] = order[other];
            order[other] = i;
        }
        progress(run, "%s: round %u of %u", workload->name, round, rounds);
        for (size_t i = 0; i < BACKEND_COUNT; i++)
            trial_sample(&trials[order[i]]);
    }
}

static const struct stage_plan {
    bool has_boxes;
    enum root root;
    enum network network;
    void (*measure)(struct run *, struct trial *);
} stages[STAGE_COUNT] = {
    [STAGE_STARTS] = {.measure = measure_rounds},
    [STAGE_PLAIN] = {true, ROOT_BASE, NETWORK_NONE, measure_rounds},
    [STAGE_EGRESS] = {true, ROOT_BASE, NETWORK_TCP, measure_rounds},
    [STAGE_TASKS] = {true, ROOT_DEBIAN, NETWORK_NONE, measure_rounds},
    [STAGE_SHARE] = {true, ROOT_DEBIAN, NETWORK_NONE, measure_rounds},
    [STAGE_TLS] = {true, ROOT_DEBIAN, NETWORK_TLS, measure_rounds},
    [STAGE_STORAGE] = {.measure = measure_rounds},
    [STAGE_BRANCHING] = {true, ROOT_BASE, NETWORK_NONE, measure_rounds},
    [STAGE_LAYERS] = {.measure = measure_rounds},
    [STAGE_IDLE] = {.measure = measure_idle},
    [STAGE_CROWD] = {.measure = measure_crowd},
};

static bool start_server(struct run *run, enum network network, struct error *error)
{
    struct site *site = &run->site;
    if (network == NETWORK_TLS && !site->tls_port)
        return site_serve_tls(site, workload_named("tls-download")->size[run->scale], error);
    return network != NETWORK_TCP || site->port || site_serve(site, error);
}

/* A backend's place in a stage. One that cannot start is not tried again. */
struct berth {
    struct box *box;
    bool refused;
    struct error reason;
};

static void provide_box(struct run *run, struct trial *trial, struct berth *berth)
{
    const struct stage_plan *stage = &stages[trial->workload->stage];
    if (berth->box && berth->box->spoilt)
        box_free(&berth->box);
    if (!berth->box && !berth->refused) {
        progress(run, "%s: setting up %s", trial->workload->name, trial->backend->name);
        berth->box = box_new(&run->site, trial->backend, stage->root, stage->network);
        berth->box->memory = trial->workload->stage == STAGE_BRANCHING ? BRANCHING_MEMORY : 0;
        berth->box->shares = trial->workload->stage == STAGE_SHARE;
        berth->refused = !start_server(run, stage->network, &berth->reason) ||
                         !box_serve(berth->box, &berth->reason);
    }
    if (berth->refused) {
        trial_fail(trial, &berth->reason);
        box_free(&berth->box);
    }
    trial->box = berth->box;
}

void measure_stage(struct run *run, enum stage stage)
{
    struct berth berths[BACKEND_COUNT] = {0};
    struct error ignored;
    for (size_t i = 0; i < WORKLOAD_COUNT && !interruption(); i++) {
        if (workloads[i].stage != stage || !run->plan->backends[i])
            continue;
        run->last_shown = 0;
        for (size_t j = 0; stages[stage].has_boxes && j < BACKEND_COUNT; j++)
            if (trial_is_live(&run->trials[i][j]))
                provide_box(run, &run->trials[i][j], &berths[j]);
        stages[stage].measure(run, run->trials[i]);
        run->done++;
    }
    for (size_t j = 0; j < BACKEND_COUNT; j++)
        box_free(&berths[j].box);
    site_stop_servers(&run->site);
    children_settle(NULL, &ignored);
}
