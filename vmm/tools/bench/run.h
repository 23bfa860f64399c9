/* A run of the benchmark, as its stages see it. */
#pragma once

#include "tools/bench/bench.h"

struct run {
    const struct plan *plan;
    struct site site;
    enum scale scale;
    /* Those that are not planned have no `result`. */
    struct trial trials[WORKLOAD_COUNT][BACKEND_COUNT];
    unsigned short shuffling[3];
    size_t done, planned; /* workloads */
    int64_t begun, last_shown;
};

/* Whether it is planned, its backend is there, and it has not failed. */
bool trial_is_live(const struct trial *trial);
/* Notes the failure, unless an interruption caused it. The run goes on without this trial. */
void trial_fail(struct trial *trial, const struct error *error);
void trial_record(struct trial *trial, double value);
/* Takes one sample, and waits until what that started has gone. */
void trial_sample(struct trial *trial);
unsigned run_rounds(const struct run *run, const struct workload *workload);

/* Says where the run is: on a terminal in one line that changes, and elsewhere now and then. */
PRINTF_LIKE(2) void progress(struct run *run, const char *format, ...);
void progress_clear(void);

void measure_stage(struct run *run, enum stage stage);
/* Each is given one trial for each backend. */
void measure_idle(struct run *run, struct trial *trials);
void measure_crowd(struct run *run, struct trial *trials);
