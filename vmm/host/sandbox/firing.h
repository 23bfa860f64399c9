/* What happens when a tripwire fires. */
#pragma once

#include "host/sandbox/ending.h"
#include "host/sandbox/gateway.h"
#include "host/sandbox/plan.h"
#include "host/sandbox/tally.h"
#include "host/sandbox/vm.h"
#include "host/sandbox/watch.h"

struct tripwires {
    /* What they act on. */
    const struct sandbox_plan *plan;
    struct audit_log *audit;
    struct vm *vm;
    struct gateway *gateway;
    struct ending *ending;

    struct tally tally;
    struct watch watch;
    uint64_t watched;             /* a bit for each input whose reads are still told apart */
    struct string_list unwatched; /* the shares whose reads have not all been counted */
    int64_t close_by;             /* while an alarm waits for the gateway */
    bool closed_all;
    enum fate fate; /* the worst so far */
    bool fate_is_met;
    const char *decisive; /* the name of the tripwire that gave it; NULL for a default */
    char *snapshot;       /* the path of what a freeze kept */
    json_t *fired;        /* the fields of each `tripwire` record */
};

/* Whether the monitor must be able to stop the guest and wait. */
static inline bool tripwires_need_orders(const struct tripwires *tripwires)
{
    return tripwires->watched || tripwires->tally.wire_count > 0;
}

struct trip {
    enum trigger_kind kind;
    const char *subject;
    const char *what;  /* in words */
    int64_t stop_time; /* that the monitor took to stop the guest; -1 if it did not */
    bool by_guest;
};

/* Raises the event's count to `count`, and fires whatever that makes due. */
void trip_raise(struct tripwires *tripwires, const struct trip *trip, uint64_t count);
/* The same for one more. */
void trip_add(struct tripwires *tripwires, const struct trip *trip);
/* Fires those that are due by a snapshot's counts. */
void trip_catch_up(struct tripwires *tripwires);
/* Only closes, for good. */
void trip_close(struct tripwires *tripwires, const struct actions *actions);
/* A record that cannot be written ends the sandbox. Takes ownership of `fields`. */
void trip_record(struct tripwires *tripwires, const char *event, json_t *fields);
/* Gives a line to whoever follows the sandbox's logs. */
void trip_tell(const struct tripwires *tripwires, const char *words);

/* A new string that tells a user of it, from the fields of its record. */
char *fired_text(const json_t *fired);
