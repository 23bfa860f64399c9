/* Results for the terminal, and as Markdown. */
#include <string.h>
#include <sys/param.h>

#include "lib/base/text.h"
#include "lib/formats/json.h"
#include "tools/bench/bench.h"
#include "tools/bench/tables.h"
#include "tools/report/reader.h"

struct style {
    const char *heading, *item;
    void (*escape)(struct buffer *, const char *);
    void (*table)(const struct table *, FILE *);
};

static void escape_plain(struct buffer *line, const char *text)
{
    AUTO_FREE char *visible = text_escape(text, strlen(text), ESCAPE_CONTROLS);
    buffer_add_text(line, visible);
}

static void escape_markdown(struct buffer *line, const char *text)
{
    AUTO_FREE char *visible = text_escape(text, strlen(text), ESCAPE_CONTROLS);
    for (const char *next = visible; *next; next++) {
        if (strchr("\\`*_[]<>|&~", *next))
            buffer_add_text(line, "\\");
        buffer_add(line, next, 1);
    }
}

static size_t width_of(const char *text)
{
    AUTO_BUFFER struct buffer shown = {0};
    escape_plain(&shown, text);
    size_t width = 0;
    for (size_t i = 0; i < shown.length; i++)
        width += (buffer_bytes(&shown)[i] & 0xc0) != 0x80;
    return width;
}

static void pad(struct buffer *line, size_t count)
{
    while (count-- > 0)
        buffer_add_text(line, " ");
}

static void write_plain_table(const struct table *table, FILE *to)
{
    size_t columns = strlen(table->alignment), widths[COLUMNS_MAX] = {0};
    for (size_t i = 0; i < table->cells.count; i++)
        widths[i % columns] = MAX(widths[i % columns], width_of(table->cells.items[i]));
    for (size_t first = 0; first < table->cells.count; first += columns) {
        AUTO_BUFFER struct buffer line = {0};
        for (size_t i = 0; i < columns; i++) {
            const char *cell = table->cells.items[first + i];
            size_t spare = widths[i] - width_of(cell);
            bool right = table->alignment[i] == 'r';
            pad(&line, (*table->cells.items[i] ? 2 : 1) + (right ? spare : 0));
            escape_plain(&line, cell);
            pad(&line, right ? 0 : spare);
        }
        while (line.length > 0 && buffer_bytes(&line)[line.length - 1] == ' ')
            line.length--;
        fprintf(to, "%s\n", buffer_text(&line));
    }
}

/* A column with no heading joins the one before it. */
static void write_markdown_table(const struct table *table, FILE *to)
{
    size_t columns = strlen(table->alignment);
    for (size_t first = 0; first < table->cells.count; first += columns) {
        AUTO_BUFFER struct buffer line = {0}, rule = {0};
        for (size_t i = 0; i < columns; i++) {
            const char *cell = table->cells.items[first + i];
            if (*table->cells.items[i]) {
                buffer_add_text(&line, i ? " |" : "|");
                buffer_add_text(&rule, "|---");
            }
            pad(&line, *cell != '\0');
            escape_markdown(&line, cell);
        }
        fprintf(to, "%s%s |\n", first ? "" : "\n", buffer_text(&line));
        if (first == 0)
            fprintf(to, "%s|\n", buffer_text(&rule));
    }
}

/* Takes ownership of `text`. */
static void write_line(const struct style *style, FILE *to, const char *prefix, char *text)
{
    AUTO_BUFFER struct buffer line = {0};
    style->escape(&line, text);
    fprintf(to, "%s%s\n", prefix, buffer_text(&line));
    free(text);
}

static void write_workloads(const json_t *results, const struct style *style, FILE *to)
{
    size_t i;
    const json_t *workload;
    json_array_foreach (json_object_get(results, "workloads"), i, workload) {
        AUTO_FREE char *heading = workload_heading(workload);
        AUTO_TABLE struct table table = table_of_workload(results, workload);
        write_line(style, to, style->heading,
                   heap_format("%s (%s)", record_text(workload, "title"), heading));
        style->table(&table, to);
    }
}

static void write_notes(const json_t *results, const struct style *style, FILE *to)
{
    AUTO_STRINGS struct string_list cautions = {0};
    const json_t *entry, *result;
    size_t i, j;
    fputc('\n', to);
    write_line(style, to, style->item, host_words(results));
    results_cautions(results, &cautions);
    for (i = 0; i < cautions.count; i++)
        write_line(style, to, style->item, heap_string(cautions.items[i]));
    json_array_foreach (json_object_get(results, "backends"), i, entry)
        if (*record_text(entry, "reason"))
            write_line(
                style, to, style->item,
                heap_format("%s: %s", record_text(entry, "title"), record_text(entry, "reason")));
    json_array_foreach (json_object_get(results, "workloads"), i, entry)
        json_array_foreach (json_object_get(entry, "results"), j, result)
            if (audit_is(result, "state", "failed"))
                write_line(style, to, style->item,
                           heap_format("%s failed under %s: %s", record_text(entry, "name"),
                                       record_text(result, "backend"),
                                       record_text(result, "reason")));
}

static void write_results(const json_t *results, const struct style *style, FILE *to)
{
    AUTO_FREE char *command = command_words(results);
    write_line(
        style, to, "",
        heap_format("%s, at %s UTC, in %s", command, time_text(record_text(results, "made")).text,
                    duration_text(MIN(audit_number(results, "seconds"), INT32_MAX) * 1000).text));
    write_workloads(results, style, to);
    if (json_array_size(json_object_get(results, "targets")) > 0) {
        AUTO_TABLE struct table table = table_of_targets(results);
        write_line(style, to, style->heading, heap_string("Targets"));
        style->table(&table, to);
        fprintf(to, "\n%s\n", TARGETS_LEGEND);
    }
    if (json_object_get(results, "comparison")) {
        AUTO_TABLE struct table table = table_of_changes(results);
        write_line(style, to, style->heading, comparison_words(results));
        if (table.cells.count > strlen(table.alignment))
            style->table(&table, to);
        fprintf(to, "\n%s\n", COMPARISON_LEGEND);
    }
    write_notes(results, style, to);
}

void results_write_text(const json_t *results, FILE *to)
{
    write_results(results, &(struct style){"\n", "", escape_plain, write_plain_table}, to);
}

void results_write_markdown(const json_t *results, FILE *to)
{
    write_results(results, &(struct style){"\n### ", "- ", escape_markdown, write_markdown_table},
                  to);
}
