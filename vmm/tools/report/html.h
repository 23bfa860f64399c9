/* The one way that anything gets into the page. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "lib/base/error.h"

#define GUESTS_WORD "<span class=\"chip guest\">guest’s word</span>"

/* `markup` is ours, and its values are not. It knows %s, which it escapes for an element's text or
 * a quoted attribute; %lld; and %'lld, with commas. */
PRINTF_LIKE(2) void html(FILE *to, const char *markup, ...);
/* "1 run", "2,000 runs". */
void html_count(FILE *to, json_int_t count, const char *noun);

/* One entry of the report's `runs`. Its anchor is "run-" and its `number`. */
void html_run(FILE *to, const json_t *run, json_int_t number, bool open);
