#include "tools/report/recurrence.h"

#include <string.h>
#include <sys/param.h>

#include "lib/formats/json.h"
#include "tools/report/reader.h"

/* Each run has its own share of the names, so that one that makes up millions hides no other's. */
enum { NAMES_IN_ALL = 100000, NAMES_PER_RUN_MIN = 50, SHOWN_MAX = 50, EXAMPLES = 5 };

struct tally {
    const char *name; /* its key in `places` */
    json_int_t runs, count, bytes;
    json_int_t last_run;
    json_t *examples[EXAMPLES];
};

static const char *const kind_names[RECURS_KINDS] = {
    [RECURS_CANARY] = "canaries",        [RECURS_TRIPWIRE] = "tripwires",
    [RECURS_MISUSE] = "misused_secrets", [RECURS_DENIED] = "denied_hosts",
    [RECURS_SENT] = "sent_to",           [RECURS_ATTEMPT] = "attempts",
};

/* A connection counts when it opens, since a run that was killed may never have closed it. */
static const struct source {
    const char *event;
    const char *name, *other_name;
    enum recurrence_kind kind;
    enum { COUNTS_ONE, COUNTS_ITS_COUNT, COUNTS_BYTES } counts;
} sources[] = {
    {"canary", "canary", "path", RECURS_CANARY, COUNTS_ONE},
    {"tripwire", "tripwire", "when", RECURS_TRIPWIRE, COUNTS_ONE},
    {"secret_misuse", "secret", "host", RECURS_MISUSE, COUNTS_ONE},
    {"denied", "host", "host", RECURS_DENIED, COUNTS_ONE},
    {"open", "host", "host", RECURS_SENT, COUNTS_ONE},
    {"close", "host", "host", RECURS_SENT, COUNTS_BYTES},
    {"attempt", "host", "host", RECURS_ATTEMPT, COUNTS_ITS_COUNT},
};

struct recurrence recurrence_new(size_t runs)
{
    struct recurrence recurrence = {.allowance =
                                        MAX(NAMES_IN_ALL / MAX(runs, 2), NAMES_PER_RUN_MIN)};
    for (size_t i = 0; i < RECURS_KINDS; i++)
        recurrence.kinds[i].places = json_object();
    return recurrence;
}

void recurrence_begin_run(struct recurrence *recurrence, const char *id)
{
    if (recurrence->run && *id && strcmp(json_string_value(recurrence->run_id), id) == 0)
        return;
    recurrence->run++;
    json_decref(recurrence->run_id);
    recurrence->run_id = json_string(id);
    for (size_t i = 0; i < RECURS_KINDS; i++)
        recurrence->kinds[i].brought = 0;
}

static struct tally *tally_of(struct tallies *tallies, const char *name, size_t allowance)
{
    const json_t *place = json_object_get(tallies->places, name);
    if (place)
        return &tallies->items[json_integer_value(place)];
    if (tallies->brought == allowance || strlen(name) > AUDIT_NAME_MAX) {
        tallies->uncounted = audit_sum(tallies->uncounted, 1);
        return NULL;
    }
    tallies->brought++;
    json_object_set_new(tallies->places, name, json_integer((json_int_t)tallies->count));
    struct tally *tally = ARRAY_PUSH(tallies->items, tallies->count);
    tally->name = json_object_iter_key(json_object_iter_at(tallies->places, name));
    return tally;
}

static void count(struct recurrence *recurrence, const struct source *source, const json_t *record)
{
    const char *name = record_text(record, source->name);
    name = *name ? name : record_text(record, source->other_name);
    struct tally *tally =
        *name ? tally_of(&recurrence->kinds[source->kind], name, recurrence->allowance) : NULL;
    if (!tally)
        return;
    if (tally->last_run != recurrence->run && tally->runs++ < EXAMPLES)
        tally->examples[tally->runs - 1] = json_incref(recurrence->run_id);
    tally->last_run = recurrence->run;
    if (source->counts == COUNTS_BYTES)
        tally->bytes = audit_sum(tally->bytes, audit_number(record, "sent"));
    else
        tally->count = audit_sum(
            tally->count, source->counts == COUNTS_ONE ? 1 : audit_number(record, "count") ?: 1);
}

/* A flood names only the first of what it counts. */
void recurrence_add(struct recurrence *recurrence, const json_t *record)
{
    bool flood = audit_is(record, "event", "flood");
    const char *event = record_text(record, flood ? "of" : "event");
    for (const struct source *source = sources; source < sources + COUNT_OF(sources); source++) {
        if (strcmp(source->event, event) != 0)
            continue;
        json_int_t *uncounted = &recurrence->kinds[source->kind].uncounted;
        const json_t *named = flood ? json_object_get(record, "first") : record;
        count(recurrence, source, named);
        if (flood && audit_number(record, "count") > 0)
            *uncounted = audit_sum(*uncounted, audit_number(record, "count") - (named != NULL));
    }
}

static int compare_tallies(const void *left, const void *right)
{
    const struct tally *one = left, *other = right;
    return (one->runs < other->runs) - (one->runs > other->runs)
               ?: (one->count < other->count) - (one->count > other->count)
                      ?: strcmp(one->name, other->name);
}

static json_t *describe_kind(const struct tallies *tallies, enum recurrence_kind kind)
{
    AUTO_FREE struct tally *shared = heap_zeroed(tallies->count * sizeof *shared);
    size_t count = 0;
    for (size_t i = 0; i < tallies->count; i++)
        if (tallies->items[i].runs > 1)
            shared[count++] = tallies->items[i];
    qsort(shared, count, sizeof *shared, compare_tallies);
    json_t *entries = json_array();
    for (const struct tally *tally = shared; tally < shared + MIN(count, SHOWN_MAX); tally++) {
        json_t *examples = json_array();
        for (json_int_t i = 0; i < MIN(tally->runs, EXAMPLES); i++)
            json_array_append(examples, tally->examples[i]);
        json_array_append_new(entries,
                              json_pack("{ss sI sI so* so}", "name", tally->name, "runs",
                                        tally->runs, "count", tally->count, "sent",
                                        kind == RECURS_SENT ? json_integer(tally->bytes) : NULL,
                                        "latest_runs", examples));
    }
    return json_pack("{so sI sI}", "entries", entries, "more",
                     (json_int_t)(count - json_array_size(entries)), "uncounted",
                     tallies->uncounted);
}

json_t *recurrence_json(const struct recurrence *recurrence)
{
    json_t *kinds = json_object();
    for (enum recurrence_kind kind = 0; kind < RECURS_KINDS; kind++)
        json_object_set_new(kinds, kind_names[kind], describe_kind(&recurrence->kinds[kind], kind));
    return kinds;
}

void recurrence_free(struct recurrence *recurrence)
{
    for (struct tallies *kind = recurrence->kinds; kind < recurrence->kinds + RECURS_KINDS;
         kind++) {
        for (size_t i = 0; i < kind->count * EXAMPLES; i++)
            json_decref(kind->items[i / EXAMPLES].examples[i % EXAMPLES]);
        json_decref(kind->places);
        free(kind->items);
    }
    json_decref(recurrence->run_id);
}
