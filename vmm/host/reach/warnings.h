/* The warnings, and where they are gathered. */
#pragma once

#include "host/reach/explain.h"
#include "host/reach/fields.h"

enum warning_kind {
    WARNING_INPUT_CAN_LEAVE,
    WARNING_KEYS_IN_INPUT,
    WARNING_SECRET_IN_INPUT,
    WARNING_SECRET_UNCONFINED,
    WARNING_PUBLIC,
    WARNING_WILDCARD,
    WARNING_DNS_LABELS,
    WARNING_OPAQUE_TLS,
    WARNING_OPAQUE_TCP,
    WARNING_PRIVATE_ADDRESS,
    WARNING_RULE_BYPASS,
    WARNING_SERVICE_RELAY,
    WARNING_PEER_RELAY,
    WARNING_OUTPUT_IS_INPUT,
    WARNING_OUTPUT_IS_TRUSTED,
    WARNING_WRITABLE_SHARE,
    WARNING_SHARED_FOLDER,
    WARNING_SHARED_HOST,
    WARNING_SHARED_READS,
    WARNING_SHARED_LINK,
    WARNING_SHARED_TEMPLATE,
    WARNING_INDIRECT_CHANNEL,
    WARNING_KIND_COUNT
};

struct survey {
    const struct explained *sandboxes;
    size_t count;
    json_t *warnings;
    json_t *channels;
    uint64_t talks_to[EXPLAIN_POLICIES_MAX]; /* a bit for each sandbox that it has a channel to */
};

/* A sandbox, or with a name one of its sections. A warning's subject is one or two of these. */
struct party {
    const struct explained *sandbox;
    const char *name;
};

#define NOBODY ((struct party){0})

static inline const char *name_of(const struct explained *sandbox)
{
    return text_at(sandbox->listing, "name");
}

PRINTF_LIKE(5)
void warn(struct survey *survey, enum warning_kind kind, struct party one, struct party other,
          const char *format, ...);

/* Of one sandbox by itself, and of what lies between sandboxes. */
void survey_sandbox(struct survey *survey, const struct explained *sandbox);
void survey_channels(struct survey *survey);
