#include "tools/report/timeline.h"

#include <string.h>
#include <sys/param.h>

enum {
    SMALL_LINE = 768,
    RECORD_BUDGET = 4096,
    LANDMARK_BUDGET = 32768,
    TEXT_MAX = 1000,
    VALUE_COST = 16,
    DEPTH_MAX = 8,
};

static json_t *shorten_text(const char *text, size_t length, size_t *budget)
{
    size_t kept = MIN(length, MIN(TEXT_MAX, MAX(*budget, AUDIT_NAME_MAX)));
    while (kept < length && (text[kept] & 0xc0) == 0x80)
        kept++;
    *budget -= MIN(*budget, kept);
    if (kept == length)
        return json_stringn(text, length);
    return json_sprintf("%.*s… (%s more bytes)", (int)kept, text,
                        count_text((json_int_t)(length - kept)).text);
}

static json_t *shorten(const json_t *value, size_t *budget, int depth);

/* No one field takes more than half of what is left, so that those after it are shown too. */
static json_t *shorten_object(const json_t *object, size_t *budget, int depth)
{
    json_t *copy = json_object();
    size_t left = json_object_size(object);
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)object, key, value)
    {
        if (*budget == 0)
            break;
        json_auto_t *name = shorten_text(key, strlen(key), budget);
        size_t share = --left ? *budget / 2 : *budget;
        *budget -= share;
        json_object_set_new(copy, json_string_value(name), shorten(value, &share, depth + 1));
        *budget += share;
    }
    if (left > 0)
        json_object_set_new(copy, "…", json_sprintf("%zu more fields", left));
    return copy;
}

static json_t *shorten(const json_t *value, size_t *budget, int depth)
{
    *budget -= MIN(*budget, VALUE_COST);
    if (json_is_string(value))
        return shorten_text(json_string_value(value), json_string_length(value), budget);
    if (!json_is_array(value) && !json_is_object(value))
        return json_deep_copy(value);
    if (depth == DEPTH_MAX)
        return json_string("…");
    if (json_is_object(value))
        return shorten_object(value, budget, depth);
    json_t *copy = json_array();
    size_t count = 0;
    for (; count < json_array_size(value) && *budget > 0; count++)
        json_array_append_new(copy, shorten(json_array_get(value, count), budget, depth + 1));
    if (count < json_array_size(value))
        json_array_append_new(copy, json_sprintf("… (%zu more)", json_array_size(value) - count));
    return copy;
}

json_t *json_shortened(const json_t *value, size_t budget)
{
    return value ? shorten(value, &budget, 0) : json_null();
}

struct timeline timeline_new(size_t room)
{
    struct timeline timeline = {.room = room, .refusals = json_object(), .slice_length = 1000};
    for (size_t i = 0; i < LANE_COUNT; i++)
        timeline.lanes[i].rows = heap_zeroed(2 * room * sizeof(struct timeline_row));
    return timeline;
}

/* The run's length is not known yet, so the slices are merged in pairs whenever it outgrows them.
 */
static void count_in_slice(struct timeline *timeline, int64_t time, enum weight weight)
{
    timeline->began = timeline->began ?: time;
    timeline->latest = MAX(timeline->latest, time);
    int64_t since = MAX(time - timeline->began, 0);
    for (; since / timeline->slice_length >= TIMELINE_SLICES; timeline->slice_length *= 2) {
        for (size_t i = 0; i < TIMELINE_SLICES; i++)
            for (size_t j = 0; j < COUNT_OF(timeline->slices[i]); j++)
                timeline->slices[i][j] =
                    i < TIMELINE_SLICES / 2
                        ? timeline->slices[2 * i][j] + timeline->slices[2 * i + 1][j]
                        : 0;
    }
    timeline->slices[since / timeline->slice_length][MIN(WEIGHT_ALARM - weight, 2)]++;
}

/* Else a thousand denials of one host would take the room of the one that differs. */
static bool fold_refusal(struct timeline *timeline, const json_t *record, int64_t time)
{
    struct timeline_lane *lane = &timeline->lanes[WEIGHT_REFUSAL];
    if (!audit_is(record, "event", "denied") && !audit_is(record, "event", "attempt"))
        return false;
    AUTO_FREE char *what = words_fill(
        "{event} {sandbox} {denial} {rule} {protocol} {method} {host} {port} {reason}", record);
    const json_t *place = json_object_get(timeline->refusals, what);
    if (place) {
        struct timeline_row *first = &lane->rows[json_integer_value(place)];
        first->repeats = audit_sum(first->repeats, audit_number(record, "count") ?: 1);
        first->repeated_until = time;
    } else if (lane->seen < timeline->room && strlen(what) < RECORD_BUDGET) {
        json_object_set_new(timeline->refusals, what, json_integer((json_int_t)lane->seen));
    }
    return place;
}

void timeline_add(struct timeline *timeline, const struct audit_line *line, const char *fault)
{
    timeline->lines++;
    if (!line->record)
        return;
    enum weight weight = record_weight(line->record);
    int64_t time = audit_time(line->record);
    if (!fault)
        count_in_slice(timeline, time, weight);
    if (!fault && fold_refusal(timeline, line->record, time)) {
        timeline->lines--;
        return;
    }
    struct timeline_lane *lane = &timeline->lanes[fault ? LANE_FAULTY : weight];
    size_t room = timeline->room, seen = lane->seen++;
    struct timeline_row *row = &lane->rows[seen < room ? seen : room + seen % room];
    size_t budget = weight == WEIGHT_LANDMARK ? LANDMARK_BUDGET : RECORD_BUDGET;
    json_decref(row->record);
    *row = (struct timeline_row){.record = line->size <= SMALL_LINE
                                               ? json_incref(line->record)
                                               : json_shortened(line->record, budget),
                                 .line = timeline->lines,
                                 .fault = fault};
}

static int compare_rows(const void *left, const void *right)
{
    const struct timeline_row *one = left, *other = right;
    return (one->line > other->line) - (one->line < other->line);
}

static json_t *describe_row(const struct timeline *timeline, const struct timeline_row *row,
                            json_int_t skipped)
{
    json_t *record = json_copy(row->record);
    for (const char **key =
             (const char *[]){"format", "run", "prev", "hash", "key", "signature", NULL};
         *key; key++)
        json_object_del(record, *key);
    json_t *described = json_pack(
        "{sI so}", "at_ms", MAX(audit_time(record) - timeline->began, 0) / 1000, "record", record);
    if (skipped)
        json_object_set_new(described, "skipped_before", json_integer(skipped));
    if (row->fault)
        json_object_set_new(described, "fault", json_string(row->fault));
    if (row->repeats)
        json_object_update_new(described,
                               json_pack("{sI sI}", "repeats", row->repeats, "repeated_until_ms",
                                         MAX(row->repeated_until - timeline->began, 0) / 1000));
    return described;
}

static json_t *describe_slices(const struct timeline *timeline)
{
    json_t *slices = json_array();
    for (int64_t i = 0; i <= MAX(timeline->latest - timeline->began, 0) / timeline->slice_length;
         i++)
        json_array_append_new(slices, json_pack("[III]", timeline->slices[i][0],
                                                timeline->slices[i][1], timeline->slices[i][2]));
    return slices;
}

json_t *timeline_json(const struct timeline *timeline)
{
    static const char *const names[LANE_COUNT] = {[WEIGHT_TRAFFIC] = "traffic",
                                                  [WEIGHT_STEP] = "steps",
                                                  [WEIGHT_LANDMARK] = "starts_and_ends",
                                                  [WEIGHT_REFUSAL] = "refusals",
                                                  [WEIGHT_ALARM] = "alarms",
                                                  [LANE_FAULTY] = "faulty"};
    AUTO_FREE struct timeline_row *all = heap_zeroed(LANE_COUNT * 2 * timeline->room * sizeof *all);
    json_t *rows = json_array(), *left_out = json_object();
    size_t count = 0;
    for (size_t i = 0; i < LANE_COUNT; i++) {
        const struct timeline_lane *lane = &timeline->lanes[i];
        size_t kept = MIN(lane->seen, 2 * timeline->room);
        memcpy(all + count, lane->rows, kept * sizeof *all);
        count += kept;
        if (lane->seen > kept)
            audit_add(left_out, names[i], (json_int_t)(lane->seen - kept));
    }
    qsort(all, count, sizeof *all, compare_rows);
    json_int_t line = 0;
    for (size_t i = 0; i < count; line = all[i++].line)
        json_array_append_new(rows, describe_row(timeline, &all[i], all[i].line - line - 1));
    return json_pack("{so sI so sI so}", "rows", rows, "skipped_after", timeline->lines - line,
                     "left_out", left_out, "slice_ms", timeline->slice_length / 1000, "slices",
                     describe_slices(timeline));
}

void timeline_free(struct timeline *timeline)
{
    for (size_t i = 0; i < LANE_COUNT; i++) {
        for (size_t j = 0; j < 2 * timeline->room; j++)
            json_decref(timeline->lanes[i].rows[j].record);
        free(timeline->lanes[i].rows);
    }
    json_decref(timeline->refusals);
}
