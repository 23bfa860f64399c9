/* What one or more policies add up to. docs/explain.md has the JSON, and each warning's id. */
#pragma once

#include <jansson.h>

#include "lib/policy/policy.h"
#include "lib/protocol/machine.h"

enum { EXPLAIN_FORMAT = 1, EXPLAIN_POLICIES_MAX = 64 };

struct explained {
    const struct policy *policy;
    const struct tripwire_policy *imposed; /* by ceilings; it may be NULL */
    const struct machine *machine;
    json_t *listing; /* its paths in and out, as host/reach/listing.h gives them */
    const struct proxy *operators_proxy; /* it may be NULL */
};

/* Where two have one name, each gets its policy's path in place of it, and if need be a number. */
void explained_name_apart(const struct explained *sandboxes, size_t count);
/* The listings, the channels between them, and the warnings. It touches no file. */
json_t *explain_json(const struct explained *sandboxes, size_t count);

/* Fails unless it is ID or ID:SUBJECT, with an id that exists. */
bool acceptance_check(const char *acceptance, struct error *error);
/* Marks the warnings that it names, and returns how many those are. */
size_t acceptance_apply(const char *acceptance, json_t *explanation);
size_t explanation_unaccepted(const json_t *explanation);
