#include <fcntl.h>

#include "lib/base/descriptor.h"
#include "lib/formats/json.h"
#include "tools/bench/bench.h"
#include "tools/report/reader.h"

enum { FILE_MAX = 16 << 20, WORKLOADS_MAX = 100, RESULTS_MAX = 32 };

json_t *entry_with(const json_t *array, const char *key, const char *text)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (audit_is(json_array_get(array, i), key, text))
            return json_array_get(array, i);
    return NULL;
}

static bool read_samples(const json_t *result, struct samples *samples)
{
    const json_t *list = json_object_get(result, "samples");
    samples->count = json_array_size(list);
    if (!audit_is(result, "state", "measured") || samples->count > SAMPLES_MAX)
        return false;
    for (size_t i = 0; i < samples->count; i++) {
        samples->values[i] = json_number_value(json_array_get(list, i));
        if (samples->values[i] < 1e-9 || samples->values[i] > 1e9)
            return false;
    }
    return samples->count > 0;
}

bool results_samples(const json_t *results, const char *workload, const char *backend,
                     struct samples *samples)
{
    const json_t *row = entry_with(json_object_get(results, "workloads"), "name", workload);
    return read_samples(entry_with(json_object_get(row, "results"), "backend", backend), samples);
}

const char *results_backend_title(const json_t *results, const char *name)
{
    const json_t *backend = entry_with(json_object_get(results, "backends"), "name", name);
    return backend ? record_text(backend, "title") : name;
}

json_t *estimate_json(struct estimate estimate)
{
    return json_pack("{sf sf sf}", "value", estimate.value, "low", estimate.low, "high",
                     estimate.high);
}

struct estimate estimate_from(const json_t *object)
{
    return (struct estimate){json_number_value(json_object_get(object, "value")),
                             json_number_value(json_object_get(object, "low")),
                             json_number_value(json_object_get(object, "high"))};
}

static bool check_workloads(const json_t *rows, struct error *error)
{
    if (!json_is_array(rows) || json_array_size(rows) > WORKLOADS_MAX)
        return fail(error, "`workloads` is not a list of up to %d", WORKLOADS_MAX);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i), *list = json_object_get(row, "results");
        struct samples samples;
        if (!json_is_array(list) || json_array_size(list) > RESULTS_MAX)
            return fail(error, "a workload's `results` is not a list of up to %d", RESULTS_MAX);
        for (size_t j = 0; j < json_array_size(list); j++)
            if (audit_is(json_array_get(list, j), "state", "measured") &&
                !read_samples(json_array_get(list, j), &samples))
                return fail(error, "the samples of %.64s are not 1 to %d numbers above zero",
                            record_text(row, "name"), SAMPLES_MAX);
    }
    return true;
}

json_t *results_load(const char *path, struct error *error)
{
    AUTO_BUFFER struct buffer content = {0};
    if (!read_file(AT_FDCWD, path, FILE_MAX, &content)) {
        error_set_errno(error, "cannot read %s", path);
        return NULL;
    }
    json_error_t fault;
    json_auto_t *results = json_loadb((char *)buffer_bytes(&content), content.length, 0, &fault);
    if (!results)
        error_set(error, "line %d: %s", fault.line, fault.text);
    else if (audit_number(results, "format") != BENCH_FORMAT)
        error_set(error, "its `format` is not %d", BENCH_FORMAT);
    else if (check_workloads(json_object_get(results, "workloads"), error))
        return json_incref(results);
    error_prepend(error, "%s is not this version's results", path);
    error_append(error, "; give a .json file that `cordon bench` wrote");
    return NULL;
}

void results_summarise(json_t *results)
{
    size_t i, j;
    json_t *row, *result;
    json_array_foreach (json_object_get(results, "workloads"), i, row) {
        struct samples native, own;
        bool has_native = results_samples(results, record_text(row, "name"), "native", &native);
        json_array_foreach (json_object_get(row, "results"), j, result) {
            bool measured = read_samples(result, &own);
            bool compared = measured && has_native && !audit_is(result, "backend", "native");
            json_object_set_new(result, "median",
                                measured ? estimate_json(estimate_median(&own)) : json_null());
            json_object_set_new(result, "ratio_to_native",
                                compared ? estimate_json(estimate_ratio(&own, &native))
                                         : json_null());
        }
    }
    json_object_set_new(results, "targets", targets_judge(results));
}

void results_write_json(const json_t *results, FILE *to)
{
    json_dumpf(results, to, JSON_INDENT(1) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    fputc('\n', to);
}

bool results_comparable(const json_t *old, const char *host, struct error *error)
{
    const char *then = record_text(json_object_get(old, "host"), "kind");
    return audit_is(json_object_get(old, "host"), "kind", host) ||
           fail(error,
                "the old results are from a host of the kind `%.32s`, and the new from "
                "`%.32s`; compare results from one host",
                then, host);
}

static json_t *compare_one(const json_t *results, const json_t *old, const json_t *row,
                           const json_t *result)
{
    static const char *const names[] = {[CHANGE_NONE] = "same",
                                        [CHANGE_UNCLEAR] = "unclear",
                                        [CHANGE_BETTER] = "better",
                                        [CHANGE_WORSE] = "worse"};
    const char *workload = record_text(row, "name"), *backend = record_text(result, "backend");
    const json_t *old_row = entry_with(json_object_get(old, "workloads"), "name", workload);
    const json_t *survey = entry_with(json_object_get(results, "backends"), "name", backend);
    struct samples before, after;
    if (!results_samples(old, workload, backend, &before))
        return NULL;
    bool measured = read_samples(result, &after);
    bool alike = audit_number(row, "size") == audit_number(old_row, "size") &&
                 audit_is(old_row, "unit", record_text(row, "unit"));
    const char *change =
        audit_is(result, "state", "failed") ? "failed"
        : !measured                         ? "unmeasured"
        : !alike                            ? "other_size"
                 : names[change_between(&before, &after, audit_is(row, "better", "more"))];
    json_t *entry =
        json_pack("{ss ss ss so so so}", "workload", workload, "backend", backend, "change", change,
                  "before", estimate_json(estimate_median(&before)), "after",
                  measured ? estimate_json(estimate_median(&after)) : json_null(), "ratio",
                  measured && alike ? estimate_json(estimate_ratio(&after, &before)) : json_null());
    bool worse = audit_is(entry, "change", "worse") || audit_is(entry, "change", "failed");
    json_object_set_new(entry, "regression",
                        json_boolean(worse && json_is_true(json_object_get(survey, "cordon"))));
    return entry;
}

bool results_compare(json_t *results, const json_t *old)
{
    json_t *changes = json_array(), *row, *result;
    json_int_t regressions = 0;
    size_t i, j;
    json_array_foreach (json_object_get(results, "workloads"), i, row)
        json_array_foreach (json_object_get(row, "results"), j, result) {
            json_t *change = compare_one(results, old, row, result);
            regressions += json_is_true(json_object_get(change, "regression"));
            if (change)
                json_array_append_new(changes, change);
        }
    json_object_set_new(results, "comparison",
                        json_pack("{ss sI so}", "made", record_text(old, "made"), "regressions",
                                  regressions, "changes", changes));
    return regressions > 0;
}
