#include "tools/bench/tables.h"

#include <sys/param.h>

#include "lib/formats/json.h"
#include "tools/bench/bench.h"
#include "tools/report/reader.h"

void table_free(struct table *table)
{
    string_list_free(&table->cells);
}

static void add(struct table *table, const char *text)
{
    string_list_add(&table->cells, text);
}

static void add_owned(struct table *table, char *text)
{
    add(table, text);
    free(text);
}

static struct table table_new(const char *alignment, const char *const *headings)
{
    struct table table = {.alignment = alignment};
    for (size_t i = 0; alignment[i]; i++)
        add(&table, headings[i]);
    return table;
}

struct short_text figure_text(double value)
{
    struct short_text text;
    if (value >= 99.95 && value < 1e15)
        return count_text((json_int_t)(value + 0.5));
    snprintf(text.text, sizeof text.text, "%#.3g", value);
    return text;
}

static void add_figure(struct table *table, const json_t *estimate, const char *unit)
{
    add_owned(table,
              json_is_object(estimate)
                  ? heap_format("%s %s", figure_text(estimate_from(estimate).value).text, unit)
                  : heap_string(""));
}

/* Two cells. */
static void add_estimate(struct table *table, const json_t *estimate, const char *unit)
{
    struct estimate figures = estimate_from(estimate);
    add_figure(table, estimate, unit);
    add_owned(table, figures.low < figures.high
                         ? heap_format("(%s to %s)", figure_text(figures.low).text,
                                       figure_text(figures.high).text)
                         : heap_string(""));
}

/* Two cells. */
static void add_limit(struct table *table, const json_t *target, const char *level,
                      const char *unit)
{
    const json_t *limit = json_object_get(target, level), *met = json_object_get(limit, "met");
    bool clear = json_is_true(json_object_get(limit, "clear"));
    add_owned(table,
              json_is_object(limit)
                  ? heap_format("%s %g %s", audit_is(target, "bound", "at_least") ? "≥" : "≤",
                                json_number_value(json_object_get(limit, "limit")), unit)
                  : heap_string(""));
    add_owned(table,
              json_is_boolean(met)
                  ? heap_format("%s%s", json_is_true(met) ? "met" : "missed", clear ? "" : "?")
                  : heap_string(""));
}

struct table table_of_targets(const json_t *results)
{
    struct table table =
        table_new("lrlrlllll", (const char *[]){"target", "Cordon", "against", "measured", "",
                                                "must", "", "aim", ""});
    size_t i;
    const json_t *target;
    json_array_foreach (json_object_get(results, "targets"), i, target) {
        const char *unit = record_text(target, "unit"),
                   *peer = record_text(target, "against_title");
        const json_t *other = json_object_get(target, "other");
        add(&table, record_text(target, "title"));
        add_figure(&table, json_object_get(target, "own"), unit);
        add_owned(&table,
                  json_is_object(other)
                      ? heap_format("%s, %s", peer, figure_text(estimate_from(other).value).text)
                      : heap_string(peer));
        if (json_is_object(json_object_get(target, "measured"))) {
            add_estimate(&table, json_object_get(target, "measured"), *peer ? "×" : unit);
        } else {
            add(&table, "not measured");
            add(&table, "");
        }
        add_limit(&table, target, "must", *peer ? "×" : unit);
        add_limit(&table, target, "aim", *peer ? "×" : unit);
    }
    return table;
}

const char *state_words(const json_t *entry)
{
    return audit_is(entry, "state", "needs_root")  ? "needs root"
           : audit_is(entry, "state", "needs_kvm") ? "needs KVM"
                                                   : record_text(entry, "state");
}

struct table table_of_workload(const json_t *results, const json_t *workload)
{
    struct table table =
        table_new("lrlrlr", (const char *[]){"backend", "median", "", "to native", "", "samples"});
    size_t i;
    const json_t *result;
    json_array_foreach (json_object_get(workload, "results"), i, result) {
        size_t count = json_array_size(json_object_get(result, "samples"));
        add(&table, results_backend_title(results, record_text(result, "backend")));
        if (audit_is(result, "state", "measured")) {
            add_estimate(&table, json_object_get(result, "median"), record_text(workload, "unit"));
        } else {
            add(&table, state_words(result));
            add(&table, "");
        }
        add_estimate(&table, json_object_get(result, "ratio_to_native"), "×");
        add(&table, count ? count_text((json_int_t)count).text : "");
    }
    return table;
}

static const json_t *changes_of(const json_t *results)
{
    return json_object_get(json_object_get(results, "comparison"), "changes");
}

struct table table_of_changes(const json_t *results)
{
    struct table table = table_new(
        "llrrrll", (const char *[]){"workload", "backend", "before", "now", "ratio", "", "change"});
    size_t i;
    const json_t *change;
    json_array_foreach (changes_of(results), i, change) {
        const char *name = record_text(change, "workload");
        const json_t *workload = entry_with(json_object_get(results, "workloads"), "name", name);
        if (audit_is(change, "change", "same"))
            continue;
        add(&table, record_text(workload, "title"));
        add(&table, results_backend_title(results, record_text(change, "backend")));
        add_figure(&table, json_object_get(change, "before"), record_text(workload, "unit"));
        add_figure(&table, json_object_get(change, "after"), record_text(workload, "unit"));
        add_estimate(&table, json_object_get(change, "ratio"), "×");
        add(&table, json_is_true(json_object_get(change, "regression")) ? "REGRESSION"
                    : audit_is(change, "change", "other_size")          ? "of another size"
                                                               : record_text(change, "change"));
    }
    return table;
}

char *comparison_words(const json_t *results)
{
    const json_t *comparison = json_object_get(results, "comparison"), *change;
    json_int_t regressions = audit_number(comparison, "regressions");
    size_t i, compared = 0;
    json_array_foreach (changes_of(results), i, change)
        compared += json_is_object(json_object_get(change, "ratio"));
    return heap_format("Against the run of %s UTC: %lld regression%s of Cordon's, and %zu figure%s "
                       "compared in all.",
                       time_text(record_text(comparison, "made")).text, regressions,
                       regressions == 1 ? "" : "s", compared, compared == 1 ? "" : "s");
}

char *workload_heading(const json_t *workload)
{
    json_int_t size = audit_number(workload, "size");
    bool in_bytes = audit_is(workload, "unit", "MiB/s");
    AUTO_FREE char *sized = size > 1 || (size && in_bytes)
                                ? heap_format("size %lld%s, ", size, in_bytes ? " MiB" : "")
                                : NULL;
    return heap_format("%s: %s%s is better", record_text(workload, "name"), sized ?: "",
                       record_text(workload, "better"));
}

char *host_words(const json_t *results)
{
    const json_t *host = json_object_get(results, "host");
    json_int_t cpus = audit_number(host, "cpus");
    return heap_format("Host: %s. %s, %lld CPU%s, %.1f GiB, Linux %s.", record_text(host, "kind"),
                       record_text(host, "cpu"), cpus, cpus == 1 ? "" : "s",
                       (double)audit_number(host, "memory") / (1 << 30),
                       record_text(host, "kernel"));
}

void results_cautions(const json_t *results, struct string_list *cautions)
{
    const json_t *host = json_object_get(results, "host");
    if (audit_is(host, "kind", "emulated"))
        string_list_add(cautions, "These are not hardware figures. The host's CPU is emulated, and "
                                  "a VM's exits and page faults cost far more on it.");
    if (audit_is(host, "kind", "nested"))
        string_list_add(cautions, "The host is itself a VM, so a VM's exits and page faults cost "
                                  "more than on bare metal.");
    if (json_number_value(json_object_get(host, "load")) >
        (double)audit_number(host, "cpus") * 0.75)
        string_list_add(cautions, "The host was busy when the run began.");
    if (json_is_true(json_object_get(results, "quick")))
        string_list_add(cautions, "This was a quick run, of few and small rounds.");
    if (json_is_true(json_object_get(results, "interrupted")))
        string_list_add(cautions, "The run was interrupted.");
}

char *command_words(const json_t *results)
{
    return words_fill("{command:c}", results);
}

double chart_extent(const json_t *workload)
{
    double extent = 0;
    size_t i;
    const json_t *result;
    json_array_foreach (json_object_get(workload, "results"), i, result) {
        struct estimate median = estimate_from(json_object_get(result, "median"));
        /* One slow round is not to flatten every bar. */
        extent = MAX(extent, MIN(median.high, median.value * 1.5));
    }
    return extent > 0 ? extent : 1;
}

bool is_cordons(const json_t *results, const json_t *result)
{
    const json_t *backend =
        entry_with(json_object_get(results, "backends"), "name", record_text(result, "backend"));
    return json_is_true(json_object_get(backend, "cordon"));
}
