/* What several runs have in common: a host that they were denied or sent to, a canary, a tripwire.
 */
#pragma once

#include <jansson.h>

enum recurrence_kind {
    RECURS_CANARY,
    RECURS_TRIPWIRE,
    RECURS_MISUSE,
    RECURS_DENIED,
    RECURS_SENT,
    RECURS_ATTEMPT,
    RECURS_KINDS,
};

struct recurrence {
    size_t allowance; /* how many new names of each kind one run may bring */
    json_int_t run;
    json_t *run_id;
    struct tallies {
        json_t *places; /* by name */
        struct tally *items;
        size_t count, brought;
        json_int_t uncounted;
    } kinds[RECURS_KINDS];
};

#define AUTO_RECURRENCE __attribute__((cleanup(recurrence_free)))

struct recurrence recurrence_new(size_t runs);
/* The records that follow are of this run. Copies of one log, one after another, count as one. */
void recurrence_begin_run(struct recurrence *recurrence, const char *id);
void recurrence_add(struct recurrence *recurrence, const json_t *record);
/* For each kind, what two runs or more share, the most widespread first. */
json_t *recurrence_json(const struct recurrence *recurrence);
void recurrence_free(struct recurrence *recurrence);
