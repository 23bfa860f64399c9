/* Finds logs, and tells of each what its two ends show, however long it is. */
#pragma once

#include <jansson.h>

#include "lib/base/heap.h"

/* Gives the path of the log of the sandbox that has this name now, or NULL. */
typedef char *log_of_sandbox(const char *name);

/* Adds the logs that a word stands for: a file, a folder's *.jsonl, or one in the state folder by
 * its run's id, its sandbox's or group's name, or the start of its id. NULL stands for all that are
 * in the state folder. */
bool catalog_find(const char *word, log_of_sandbox *ask, struct string_list *paths,
                  struct error *error);

/* A row of `audit ls` for each file that has all the labels, once, and the oldest first. The chain
 * is not checked. A row's `index` is its place in `paths`. */
json_t *catalog_list(const struct string_list *paths, const struct string_list *labels);
