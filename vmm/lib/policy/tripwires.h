/* The part of a policy that watches a task: its [canary] and [tripwire] sections. */
#pragma once

#include <stdint.h>

#include "lib/base/heap.h"

enum trigger_kind {
    TRIGGER_NONE,
    TRIGGER_READ,
    TRIGGER_CANARY,
    TRIGGER_DENIED,
    TRIGGER_BUDGET,
    TRIGGER_SECRET_MISUSE,
    TRIGGER_DEVICE_FAULT,
    TRIGGER_KIND_COUNT
};

struct trigger {
    enum trigger_kind kind;
    char *subject; /* the input, canary or rule; NULL for any */
};

/* In rising order: of several that fire at once, the last holds. */
enum fate { FATE_UNSET, FATE_GOES_ON, FATE_KILL, FATE_FREEZE };

struct actions {
    enum fate fate;
    bool closes_all; /* links too */
    struct string_list closes;
};

struct policy_canary {
    char *name;
    unsigned line;
    char *path;              /* in the guest */
    struct string_list text; /* its lines; with none, Cordon makes some up */
};

struct policy_tripwire {
    char *name;
    unsigned line;
    struct trigger when;
    uint32_t count; /* it fires once, at this event */
    struct actions does;
    char *notify; /* a host path, or NULL */
};

struct tripwire_policy {
    struct policy_canary *canaries;
    size_t canary_count;
    struct policy_tripwire *wires;
    size_t wire_count;
};

void tripwire_policy_free(struct tripwire_policy *tripwires);

const char *trigger_kind_name(enum trigger_kind kind);
/* The kind of section that its subject names; NULL if it takes none. */
const char *trigger_section(enum trigger_kind kind);
const char *fate_name(enum fate fate);
bool trigger_matches(const struct trigger *trigger, enum trigger_kind kind, const char *subject);
/* What an event leads to when the policy has no [tripwire] for it. */
enum fate trigger_default_fate(enum trigger_kind kind);
bool actions_close(const struct actions *actions, const char *rule);

/* As a policy spells them. The first returns a new string. */
char *trigger_text(const struct trigger *trigger);
void actions_texts(const struct actions *actions, struct string_list *texts);
