/* Results as one page, which has no script and loads nothing. */
#include <string.h>
#include <sys/param.h>

#include "lib/base/digest.h"
#include "lib/formats/json.h"
#include "tools/bench/bench.h"
#include "tools/bench/tables.h"
#include "tools/report/html.h"
#include "tools/report/reader.h"

extern const char bench_style[];
__asm__(".pushsection .rodata\n"
        "bench_style: .incbin \"vmm/tools/report/page.css\"\n"
        ".incbin \"vmm/tools/bench/page.css\"\n"
        ".byte 0\n"
        ".popsection");

static const char *tone_of(const char *cell)
{
    static const char *const tones[][2] = {
        {"met", "sound"},          {"better", "sound"},    {"missed", "alarm"},
        {"REGRESSION", "alarm"},   {"failed", "alarm"},    {"met?", "refusal"},
        {"missed?", "refusal"},    {"worse", "refusal"},   {"missing", "plain"},
        {"needs root", "plain"},   {"needs KVM", "plain"}, {"interrupted", "plain"},
        {"not measured", "plain"},
    };
    for (size_t i = 0; i < COUNT_OF(tones); i++)
        if (strcmp(tones[i][0], cell) == 0)
            return tones[i][1];
    return NULL;
}

/* Text in which backquotes mark code. */
static void write_prose(FILE *to, const char *text)
{
    AUTO_FREE char *copy = heap_string(text);
    bool code = false;
    for (char *rest = copy, *part; (part = strsep(&rest, "`")); code = !code)
        html(to, code ? "<code>%s</code>" : "%s", part);
}

static void write_cells(FILE *to, const struct table *table, size_t row)
{
    size_t columns = strlen(table->alignment);
    for (size_t i = 0; i < columns; i++) {
        const char *cell = table->cells.items[row * columns + i], *tag = row ? "td" : "th";
        html(to, "<%s class=\"%s\">", tag,
             !*table->cells.items[i]      ? "aside"
             : table->alignment[i] == 'r' ? "r"
                                          : "l");
        if (tone_of(cell))
            html(to, "<span class=\"chip %s\">%s</span></%s>", tone_of(cell), cell, tag);
        else
            html(to, "%s</%s>", cell, tag);
    }
}

static void write_table(FILE *to, const struct table *table)
{
    html(to, "<section class=\"card wide\"><table>\n");
    for (size_t row = 0; row < table->cells.count / strlen(table->alignment); row++) {
        html(to, "<tr>");
        write_cells(to, table, row);
        html(to, "</tr>\n");
    }
    html(to, "</table></section>\n");
}

static void write_bar(FILE *to, const json_t *result, double extent)
{
    struct estimate median = estimate_from(json_object_get(result, "median"));
    html(to, "<td>");
    if (audit_is(result, "state", "measured"))
        html(to,
             "<svg viewBox=\"0 0 1000 10\" preserveAspectRatio=\"none\" aria-hidden=\"true\">"
             "<rect width=\"%lld\" height=\"10\"/><path d=\"M%lld 5H%lld\"/></svg>",
             MAX((json_int_t)(median.value / extent * 1000), 3),
             (json_int_t)(median.low / extent * 1000),
             (json_int_t)(MIN(median.high / extent, 1) * 1000));
    html(to, "</td>");
}

static void write_workload(FILE *to, const json_t *results, const json_t *workload)
{
    AUTO_TABLE struct table table = table_of_workload(results, workload);
    AUTO_FREE char *heading = workload_heading(workload);
    const json_t *list = json_object_get(workload, "results"), *result;
    size_t i;
    html(to, "<section class=\"card workload\">\n<h3>%s<small>%s</small></h3>\n<p class=\"note\">",
         record_text(workload, "title"), heading);
    write_prose(to, record_text(workload, "note"));
    html(to, "</p>\n<div class=\"wide\"><table>\n<tr>");
    write_cells(to, &table, 0);
    html(to, "<th></th></tr>\n");
    json_array_foreach (list, i, result) {
        html(to, "<tr class=\"%s\">", is_cordons(results, result) ? "ours" : "peer");
        write_cells(to, &table, i + 1);
        write_bar(to, result, chart_extent(workload));
        html(to, "</tr>\n");
    }
    html(to, "</table></div>\n");
    json_array_foreach (list, i, result)
        if (audit_is(result, "state", "failed"))
            html(to, "<p class=\"verdict alarm\"><b>%s failed:</b> %s</p>\n",
                 results_backend_title(results, record_text(result, "backend")),
                 record_text(result, "reason"));
    html(to, "</section>\n");
}

static void write_tiles(FILE *to, const json_t *targets, const char *level)
{
    json_int_t met = 0, missed = 0, all = 0;
    for (size_t i = 0; i < json_array_size(targets); i++) {
        const json_t *limit = json_object_get(json_array_get(targets, i), level);
        all += json_is_object(limit);
        met += json_is_true(json_object_get(limit, "met"));
        missed += json_is_false(json_object_get(limit, "met"));
    }
    html(to,
         "<li class=\"%s\"><b>%lld of %lld</b>%ss met</li><li class=\"%s\"><b>%lld</b>"
         "%ss missed</li>\n",
         met ? "sound" : "zero", met, all, level,
         !missed                      ? "zero"
         : strcmp(level, "must") == 0 ? "alarm"
                                      : "refusal",
         missed, level);
}

static void write_header(FILE *to, const json_t *results)
{
    AUTO_FREE char *host = host_words(results), *command = command_words(results);
    AUTO_STRINGS struct string_list cautions = {0};
    results_cautions(results, &cautions);
    html(to, "<header>\n<h1>What containment costs</h1>\n<p id=\"host\">%s</p>\n", host);
    html(to, "<p><code>%s</code> with Cordon %s, at %s UTC.</p>\n", command,
         record_text(results, "version"), time_text(record_text(results, "made")).text);
    for (size_t i = 0; i < cautions.count; i++)
        html(to, "<p class=\"verdict refusal\">%s</p>\n", cautions.items[i]);
    html(to, "</header>\n");
}

static void write_targets(FILE *to, const json_t *results)
{
    const json_t *targets = json_object_get(results, "targets");
    AUTO_TABLE struct table table = table_of_targets(results);
    if (json_array_size(targets) == 0)
        return;
    html(to, "<h2>Cordon’s targets</h2>\n<ul class=\"tiles\">\n");
    write_tiles(to, targets, "must");
    write_tiles(to, targets, "aim");
    html(to, "</ul>\n");
    write_table(to, &table);
    html(to, "<p class=\"note\">%s</p>\n", TARGETS_LEGEND);
}

static void write_comparison(FILE *to, const json_t *results)
{
    AUTO_TABLE struct table table = table_of_changes(results);
    AUTO_FREE char *words = comparison_words(results);
    if (!json_object_get(results, "comparison"))
        return;
    html(to, "<h2>Changes</h2>\n<p>%s</p>\n", words);
    if (table.cells.count > strlen(table.alignment))
        write_table(to, &table);
    html(to, "<p class=\"note\">%s</p>\n", COMPARISON_LEGEND);
}

static void write_backend(FILE *to, const json_t *backend)
{
    html(to, "<section class=\"card backend\">\n<h3>%s <small>%s</small></h3>\n<p>",
         record_text(backend, "title"), record_text(backend, "version"));
    write_prose(to, record_text(backend, "setup"));
    html(to, "</p>\n");
    if (!audit_is(backend, "state", "ready"))
        html(to, "<p class=\"verdict plain\"><b>%s:</b> %s</p>\n", state_words(backend),
             record_text(backend, "reason"));
    html(to, "</section>\n");
}

void results_write_page(const json_t *results, FILE *to)
{
    /* The nonce is a hash of all that could be mistaken for markup, so none of that can hold it. */
    AUTO_FREE char *all = json_line(results);
    struct digest nonce = digest_of(all, strlen(all));
    const json_t *entry;
    size_t i;
    html(to,
         "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
         "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
         "style-src 'nonce-%s'; base-uri 'none'; form-action 'none'\">\n"
         "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
         "<title>Cordon benchmark: %s host</title>\n<style nonce=\"%s\">\n",
         nonce.hex, record_text(json_object_get(results, "host"), "kind"), nonce.hex);
    fputs(bench_style, to);
    html(to, "</style>\n</head>\n<body>\n");
    write_header(to, results);
    html(to, "<main>\n");
    write_comparison(to, results);
    write_targets(to, results);
    html(to,
         "<h2>Workloads</h2>\n<p class=\"note\">Each has a warm-up, and then rounds that take the "
         "backends in a new order. The host’s clock times them, and every output is checked. A bar "
         "is a median, and its line the %s interval; with fewer than six samples, that is their "
         "range.</p>\n",
         "95%");
    json_array_foreach (json_object_get(results, "workloads"), i, entry)
        write_workload(to, results, entry);
    html(to, "<h2>Backends</h2>\n<p class=\"note\">All run the same files. Each VM has one CPU and "
             "512 MiB; the others have no such limits, and no workload needs more.</p>\n");
    json_array_foreach (json_object_get(results, "backends"), i, entry)
        write_backend(to, entry);
    html(to, "</main>\n</body>\n</html>\n");
}
