/* Running skopeo, a build engine or one of Cordon's own commands. They are not confined, and reach
 * the network as their user could. What they print may come from a registry or a Dockerfile, so it
 * is escaped. */
#pragma once

#include "host/images/import.h"
#include "lib/base/heap.h"

struct external {
    char *const *arguments; /* the first is a path */
    bool in_work_folder;    /* their `oci:PATH` cannot spell a path with a colon in it */
    int output;             /* takes its stdout; if -1, that is shown like its stderr */
    uint64_t output_max;    /* unless this is 0, it is ended once that file is as large */
    const int *input;       /* its stdin, or NULL for none */
    bool is_quiet;
    bool is_unnamed; /* a failure is only its last line */
};

/* Adds --NAME=VALUE, unless the value is NULL. */
void external_add_flag(struct string_list *words, const char *name, const char *value);

/* Fails unless it exits with 0. */
bool external_run(struct import *import, const struct external *external, struct error *error);
