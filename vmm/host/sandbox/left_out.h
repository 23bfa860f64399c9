/* Tells of what a copy has left out. */
#pragma once

#include <jansson.h>

#include "lib/protocol/copyout.h"

/* The `path` and the `why` of each that the report has room for. With `is_inner`, each path lacks
 * its first part, which is the tree's and not the user's. */
json_t *left_out_json(const struct copyout_report *report, bool is_inner);
/* Adds a line for each reason in such a list, of `count` in all. Each begins with `prefix`. */
void left_out_explain(const json_t *list, uint64_t count, const char *prefix, json_t *lines);
