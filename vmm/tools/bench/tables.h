/* Results in words, for the terminal, Markdown, the page and the chart alike. What comes back may
 * be a loaded file's own text, which whoever prints it must escape. */
#pragma once

#include "tools/report/wording.h"

#define TARGETS_LEGEND \
    "In brackets is the 95% interval. A question mark means that the limit lies within it, or " \
    "that there were fewer than three rounds."
#define COMPARISON_LEGEND \
    "Better and worse mean by more than a tenth, with intervals that do not meet. A peer that " \
    "changed shows that the host did."

enum { COLUMNS_MAX = 9 };

struct table {
    const char *alignment;    /* for each column, l or r */
    struct string_list cells; /* row by row, from the headings on */
};

#define AUTO_TABLE __attribute__((cleanup(table_free)))
void table_free(struct table *table);

struct table table_of_targets(const json_t *results);
struct table table_of_workload(const json_t *results, const json_t *workload);
/* Only what changed. */
struct table table_of_changes(const json_t *results);

/* To three figures, or in whole numbers. */
struct short_text figure_text(double value);
/* Why a result or a backend has no figure. */
const char *state_words(const json_t *entry);
char *workload_heading(const json_t *workload);
char *host_words(const json_t *results);
/* What a reader must know before trusting the figures. */
void results_cautions(const json_t *results, struct string_list *cautions);
char *command_words(const json_t *results);
char *comparison_words(const json_t *results);

/* The longest bar that a workload's chart must hold. */
double chart_extent(const json_t *workload);
bool is_cordons(const json_t *results, const json_t *result);
