/* What a sandbox's tripwires have counted, and which have fired. Nothing here acts.
 *
 * A snapshot carries the counts, and may be restored under other tripwires, so they are kept by
 * event and not by tripwire. */
#pragma once

#include <jansson.h>

#include "lib/policy/tripwires.h"

struct wire {
    const struct policy_tripwire *declared;
    bool imposed; /* by a ceiling */
    uint64_t seen;
    bool fired;
};

struct tally {
    struct wire *wires;
    size_t wire_count;
    json_t *counts; /* by kind, and then by subject, which may be "" */
};

/* The tripwires must outlive the tally. */
void tally_add_wires(struct tally *tally, const struct tripwire_policy *tripwires, bool imposed);
void tally_free(struct tally *tally);

/* Raises an event's count to `count`, if it is lower. `subject` is NULL for a kind that has none.
 */
void tally_raise(struct tally *tally, enum trigger_kind kind, const char *subject, uint64_t count);
uint64_t tally_count(const struct tally *tally, enum trigger_kind kind, const char *subject);
/* The next one that has reached its count, which has then fired; or NULL. */
struct wire *tally_take_due(struct tally *tally);
/* Whether one that has not fired is waiting for such events. */
bool tally_awaits(const struct tally *tally, enum trigger_kind kind, const char *subject);
/* What the event leads to of itself. Only the policy's own tripwires set that aside, as a ceiling
 * grants nothing. */
enum fate tally_default_fate(const struct tally *tally, enum trigger_kind kind,
                             const char *subject);

json_t *tally_save(const struct tally *tally);
/* `saved` is not trusted, and may be NULL. A tripwire that had fired, by its name and its event,
 * has fired here too if it has reached its count; any other is then due. */
void tally_restore(struct tally *tally, const json_t *saved);
