/* One input or canary, as it lies on the input disk. */
#pragma once

#include "lib/base/digest.h"
#include "lib/formats/extents.h"
#include "lib/keys/findings.h"

struct packed_input {
    char *name;
    char *path; /* in the guest */
    struct extent_map map;
    struct digest digest;

    uint64_t bytes;
    uint64_t excluded;                /* by a pattern, or as reserved */
    uint64_t skipped;                 /* devices, pipes and sockets */
    struct string_list skipped_paths; /* the first of them */
    struct string_list withheld;      /* the marks of the paths that were excluded */
    struct string_list idle_patterns; /* each `exclude` that matched nothing */
    struct key_findings keys;
};

/* A canary is among the inputs under this and its name, which no input's name can be. */
#define CANARY_PREFIX "canary:"

/* The canary's name; NULL for an input. */
const char *canary_name_of(const struct packed_input *packed);
void packed_input_free(struct packed_input *packed);
