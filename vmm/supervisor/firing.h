/* What happens when a tripwire fires. */
#pragma once

#include "supervisor/sandbox.h"

struct trip {
    enum trigger_kind kind;
    const char *subject;
    const char *what;  /* in words */
    int64_t stop_time; /* that the monitor took to stop the guest; -1 if it did not */
    bool by_guest;
};

/* Raises the event's count to `count`, and fires whatever that makes due. */
void trip_raise(struct sandbox *sandbox, const struct trip *trip, uint64_t count);
/* The same for one more. */
void trip_add(struct sandbox *sandbox, const struct trip *trip);
/* Fires those that are due by a snapshot's counts. */
void trip_catch_up(struct sandbox *sandbox);
/* Only closes, for good. */
void trip_close(struct sandbox *sandbox, const struct actions *actions);
/* A record that cannot be written ends the sandbox. Takes ownership of `fields`. */
void trip_record(struct sandbox *sandbox, const char *event, json_t *fields);
/* A new string that tells a user of it, from the fields of its record. */
char *fired_text(const json_t *fired);
