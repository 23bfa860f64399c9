#include "tools/report/report.h"

#include <string.h>
#include <sys/param.h>

#include "lib/base/clock.h"
#include "lib/base/version.h"
#include "lib/formats/json.h"
#include "tools/report/chain.h"
#include "tools/report/recurrence.h"
#include "tools/report/timeline.h"

enum {
    TIMELINES_MAX = 100,
    /* Shared among the timelines. The least still holds each start and end of the largest group. */
    ROOM_IN_ALL = 1600,
    ROOM_MAX = 100,
    FAULTS_SHOWN = 10,
    SUMMARY_BUDGET = 1024,
};

/* The most pressing first. */
static const char *const concerns[] = {"broken",  "alarm",   "unfinished",
                                       "refusal", "failure", "none"};

struct summary {
    json_int_t alarms, denials, attempts, sent, received;
    json_t *command, *end;
};

static int gravity(const json_t *end)
{
    return !end                                   ? 0
           : audit_is(end, "outcome", "tripwire") ? 3
           : audit_number(end, "exit_code") != 0  ? 2
                                                  : 1;
}

static void summarise(struct summary *summary, const json_t *record, bool sound)
{
    bool flood = audit_is(record, "event", "flood");
    const char *event = record_text(record, flood ? "of" : "event");
    json_int_t count = audit_number(record, "count") ?: 1;
    summary->alarms += record_weight(record) == WEIGHT_ALARM;
    if (strcmp(event, "denied") == 0)
        summary->denials = audit_sum(summary->denials, flood ? count : 1);
    if (strcmp(event, "attempt") == 0)
        summary->attempts = audit_sum(summary->attempts, count);
    if (strcmp(event, "close") == 0) {
        summary->sent = audit_sum(summary->sent, audit_number(record, "sent"));
        summary->received = audit_sum(summary->received, audit_number(record, "received"));
    }
    if (strcmp(event, "exec") == 0 && !summary->command)
        summary->command = json_shortened(json_object_get(record, "argv"), SUMMARY_BUDGET);
    /* Of a group, the member that fared worst. */
    if (sound && !flood && strcmp(event, "end") == 0 && gravity(record) > gravity(summary->end)) {
        json_decref(summary->end);
        summary->end = json_pack("{so sI ss}", "outcome",
                                 json_shortened(json_object_get(record, "outcome"), 0), "exit_code",
                                 audit_number(record, "exit_code"), "reported_by",
                                 record_is_guests_word(record) ? "guest" : "host");
    }
}

static const char *concern_of(const struct summary *summary, const json_t *verdict)
{
    const bool applies[COUNT_OF(concerns)] = {
        audit_is(verdict, "state", "broken") || audit_is(verdict, "state", "unreadable"),
        summary->alarms > 0 || audit_is(summary->end, "outcome", "tripwire"),
        audit_is(verdict, "state", "unfinished"),
        summary->denials > 0 || summary->attempts > 0,
        audit_number(summary->end, "exit_code") != 0,
        true,
    };
    size_t i = 0;
    while (!applies[i])
        i++;
    return concerns[i];
}

static size_t rank_of(const json_t *run)
{
    size_t rank = 0;
    while (!audit_is(run, "concern", concerns[rank]))
        rank++;
    return rank;
}

static json_t *judge(struct chain *chain, const struct audit_reader *reader, struct error *error)
{
    if (reader->fd < 0 || error->message[0] || !audit_reader_check(reader, error))
        return json_pack("{ss sI so}", "state", "unreadable", "records", chain->records, "reason",
                         json_text(error->message));
    json_t *verdict = chain_verdict(chain, reader);
    json_t *faults = json_object_get(verdict, "faults");
    while (json_array_remove(faults, FAULTS_SHOWN) == 0)
        audit_add(verdict, "more_faults", 1);
    return verdict;
}

static json_t *read_run(const char *path, const json_t *row, struct timeline *timeline,
                        struct recurrence *recurrence)
{
    AUDIT_READER(reader);
    CHAIN(chain);
    struct summary summary = {0};
    struct error error = {0};
    bool opened = audit_reader_open(&reader, path, &error);
    recurrence_begin_run(recurrence, *record_text(row, "id") ? record_text(row, "id")
                                                             : record_text(row, "path"));
    for (const struct audit_line *line; opened && (line = audit_reader_next(&reader));) {
        const char *fault = chain_add(&chain, line);
        timeline_add(timeline, line, fault);
        if (line->record) {
            summarise(&summary, line->record, !fault);
            recurrence_add(recurrence, line->record);
        }
    }
    json_t *verdict = judge(&chain, &reader, &error);
    json_t *run = json_pack("{ss}", "concern", concern_of(&summary, verdict));
    for (const char **key = (const char *[]){"id", "path", "name", "sandboxes", "started", NULL};
         *key; key++)
        json_object_set(run, *key, json_object_get(row, *key));
    json_object_update_new(
        run, json_pack("{so sI so? so? sI sI sI sI sI so sn}", "labels",
                       json_shortened(json_object_get(row, "labels"), SUMMARY_BUDGET),
                       "duration_ms", (timeline->latest - timeline->began) / 1000, "command",
                       summary.command, "end", summary.end, "alarms", summary.alarms, "denials",
                       summary.denials, "attempts", summary.attempts, "sent", summary.sent,
                       "received", summary.received, "chain", verdict, "timeline"));
    return run;
}

/* `drawn` holds the runs that have a timeline. A more pressing run takes that of the least. */
static bool find_room(json_t *drawn, json_t *run)
{
    size_t least = 0;
    for (size_t i = 0; i < json_array_size(drawn); i++)
        if (rank_of(json_array_get(drawn, i)) >= rank_of(json_array_get(drawn, least)))
            least = i;
    if (json_array_size(drawn) == TIMELINES_MAX) {
        if (rank_of(run) >= rank_of(json_array_get(drawn, least)))
            return false;
        json_object_set_new(json_array_get(drawn, least), "timeline", json_null());
        json_array_remove(drawn, least);
    }
    return json_array_append(drawn, run) == 0;
}

static void add_to_totals(json_t *totals, const json_t *run)
{
    const json_t *verdict = json_object_get(run, "chain");
    audit_add(totals, "runs", 1);
    audit_add(totals, "records", audit_number(verdict, "records"));
    audit_add(json_object_get(totals, "chains"), record_text(verdict, "state"), 1);
    for (const char **key =
             (const char *[]){"alarms", "denials", "attempts", "sent", "received", NULL};
         *key; key++)
        audit_add(totals, *key, audit_number(run, *key));
    if (*record_text(run, "started")) {
        json_object_set(totals, "first_started", json_object_get(run, "started"));
        if (!*record_text(totals, "last_started"))
            json_object_set(totals, "last_started", json_object_get(run, "started"));
    }
}

json_t *report_make(const struct string_list *paths, const json_t *rows)
{
    size_t count = json_array_size(rows);
    size_t room = MIN(ROOM_IN_ALL / MIN(MAX(count, 1), TIMELINES_MAX), ROOM_MAX);
    AUTO_RECURRENCE struct recurrence recurrence = recurrence_new(count);
    json_auto_t *latest_first = json_array();
    json_auto_t *drawn = json_array();
    json_t *totals = json_pack("{s{}}", "chains");
    for (size_t i = count; i-- > 0;) {
        const json_t *row = json_array_get(rows, i);
        AUTO_TIMELINE struct timeline timeline = timeline_new(room);
        json_t *run =
            read_run(paths->items[audit_number(row, "index")], row, &timeline, &recurrence);
        if (find_room(drawn, run))
            json_object_set_new(run, "timeline", timeline_json(&timeline));
        add_to_totals(totals, run);
        json_array_append_new(latest_first, run);
    }
    json_t *runs = json_array();
    for (size_t rank = 0; rank < COUNT_OF(concerns); rank++)
        for (size_t i = 0; i < count; i++)
            if (audit_is(json_array_get(latest_first, i), "concern", concerns[rank]))
                json_array_append(runs, json_array_get(latest_first, i));
    return json_pack("{si ss so so so so}", "format", REPORT_FORMAT, "version", CORDON_VERSION,
                     "made", json_time(clock_read(CLOCK_REALTIME)), "totals", totals, "recurring",
                     recurrence_json(&recurrence), "runs", runs);
}
