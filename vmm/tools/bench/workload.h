/* What is measured. */
#pragma once

#include "tools/bench/backend.h"

/* Workloads of one stage share their sandboxes, and no other sandbox is alive meanwhile. */
enum stage {
    STAGE_STARTS,
    STAGE_PLAIN,
    STAGE_EGRESS,
    STAGE_TASKS,
    STAGE_SHARE,
    STAGE_TLS,
    STAGE_STORAGE,
    STAGE_BRANCHING,
    STAGE_LAYERS,
    STAGE_IDLE,
    STAGE_CROWD,
    STAGE_COUNT
};

enum scale { SCALE_QUICK, SCALE_EMULATED, SCALE_HARDWARE, SCALE_COUNT };

/* One backend at one workload. */
struct trial {
    const struct workload *workload;
    const struct backend *backend;
    struct site *site;
    struct box *box; /* if the stage has one for each backend */
    uint64_t amount;
    bool quick, warming;
    json_t *result;
};

struct workload {
    const char *name, *group, *title, *unit;
    const char *note; /* what is done, and where backends differ in that */
    enum stage stage;
    unsigned backends;
    bool more_is_better;
    uint64_t size[SCALE_COUNT];
    /* If not 0, there is no size: each backend gets the amount, up to this, that fills a round. */
    uint64_t most;
    unsigned rounds, quick_rounds; /* with none, a quick run has it only if it is named */
    /* Does the work once, checks it, and yields a figure in `unit`. */
    bool (*sample)(struct trial *, double *value, struct error *);
    const char *verb; /* the driver's, a shell's script, or curl's flags */
    const char *quick_verb;
    const char *expected;
    double per; /* the unit's nanoseconds, if it is a time */
};

#define BRANCHING_MEMORY (UINT64_C(1280) << 20)

enum { WORKLOAD_COUNT = 34 };
extern const struct workload workloads[WORKLOAD_COUNT];
const struct workload *workload_named(const char *name);

/* The figure for doing the trial's amount in this time. */
double trial_figure(const struct trial *trial, int64_t time);

typedef bool sampler(struct trial *trial, double *value, struct error *error);
sampler sample_start, sample_start_rate, sample_exec, sample_count, sample_compute, sample_disk,
    sample_copy_in, sample_copy_out, sample_stream, sample_task, sample_git_status, sample_tls,
    sample_jail, sample_audit_records, sample_audit_log, sample_input, sample_patch,
    sample_image_space, sample_branching, sample_forks;
