/* What the parts of a build share. */
#pragma once

#include "host/images/sources.h"
#include "lib/policy/policy.h"
#include "lib/protocol/build.h"

struct sandboxed_build {
    const char *policy; /* NULL for the empty one */
    const char *record, *replay;
    struct string_list allowed, ceilings, labels;
    bool emulate;
};

struct build {
    struct import *import;
    const struct build_options *options;
    const struct sandboxed_build *sandboxed;
    struct policy policy;
    struct string_list secrets;
    char *folder; /* the context's real path */
    int context;
    struct buffer ignored; /* the text of its .dockerignore */
    json_t *images;        /* the record of each that the Dockerfile names */
    struct build_plan plan;
    struct error *error;
};

/* A file on the store's disk that has no name; -1 while there is none. */
struct packed_source {
    int times, content;
};
