/* Running skopeo or a build engine. They are not confined, and reach the network as their user
 * could. What they print may come from a registry or a Dockerfile, so it is escaped. */
#pragma once

#include "import/import.h"

struct external {
    char *const *arguments; /* the first is a path */
    bool in_work_folder;    /* their `oci:PATH` cannot spell a path with a colon in it */
    int output;             /* takes its stdout; if -1, that is shown like its stderr */
};

/* Fails unless it exits with 0. */
bool external_run(struct import *import, const struct external *external, struct error *error);
