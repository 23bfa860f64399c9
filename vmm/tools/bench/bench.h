/* `cordon bench`: a plan, the results of measuring it, and the forms that those take. Results are
 * JSON, which docs/bench.md describes; every figure in them follows from their samples. */
#pragma once

#include <stdio.h>

#include "tools/bench/statistics.h"
#include "tools/bench/workload.h"

enum { BENCH_FORMAT = 1 };

struct plan {
    bool quick;
    unsigned rounds;                   /* 0 for each workload's own */
    unsigned backends[WORKLOAD_COUNT]; /* for each workload, those to measure */
};

/* Each list holds names, or names with commas between; an empty one means all. */
bool plan_choose(struct plan *plan, const struct string_list *only,
                 const struct string_list *backend_names, bool targets_only, struct error *error);
void plan_print_choices(FILE *to);
/* The backends that the targets need for this workload. */
unsigned targets_need(const struct workload *workload);

/* Takes the samples. After an interruption it returns what it has. NULL on failure. */
json_t *bench_measure(const struct plan *plan, const struct string_list *command,
                      struct error *error);

json_t *results_load(const char *path, struct error *error);
/* Works out the medians, the ratios and the targets. */
void results_summarise(json_t *results);
json_t *targets_judge(const json_t *results);
/* Refuses results from another kind of host. */
bool results_comparable(const json_t *old, const char *host, struct error *error);
/* Adds `comparison`, and says whether Cordon has become worse at anything. */
bool results_compare(json_t *results, const json_t *old);

/* The element whose `key` has this text, or NULL. */
json_t *entry_with(const json_t *array, const char *key, const char *text);
/* False if that backend has no figure for that workload. */
bool results_samples(const json_t *results, const char *workload, const char *backend,
                     struct samples *samples);
const char *results_backend_title(const json_t *results, const char *name);
json_t *estimate_json(struct estimate estimate);
struct estimate estimate_from(const json_t *object);

typedef void results_writer(const json_t *results, FILE *to);
results_writer results_write_json, results_write_text, results_write_markdown, results_write_page,
    results_write_chart;
