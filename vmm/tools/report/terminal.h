/* What `audit ls`, `show` and `verify` print. All of a log's text is escaped. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "lib/base/heap.h"

/* Of rows from catalog_list. */
void listing_print(const json_t *rows);

/* Prints the records, and returns the chain's verdict; NULL on failure. */
json_t *log_show(const char *path, bool json, bool follow, struct error *error);

/* The verdict on a log that must have each of these hashes; NULL on failure. */
json_t *log_verify(const char *path, const struct string_list *heads, struct error *error);
/* What the verdict's `state` means for this log. */
char *verdict_words(const json_t *verdict);
void verdict_print(const json_t *verdict, FILE *to);

PRINTF_LIKE(2) void print_escaped(FILE *to, const char *format, ...);
