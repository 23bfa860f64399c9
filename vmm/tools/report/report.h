/* A report over many runs: first as JSON, which docs/audit-commands.md describes, and from that as
 * a page. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "lib/base/heap.h"

enum { REPORT_FORMAT = 1 };

/* Reads each log once. `rows` are catalog_list's, of `paths`. A log that cannot be read is reported
 * as such. */
json_t *report_make(const struct string_list *paths, const json_t *rows);
void report_write_page(const json_t *report, FILE *to);

/* Refuses a path where the report would replace a log, or could not be written. NULL is stdout. */
bool report_check_destination(const char *path, const struct string_list *logs,
                              struct error *error);
/* A plain file is replaced whole or not at all, and only its owner can read it, like a log. */
bool report_save(const json_t *report, bool json, const char *path, struct error *error);
