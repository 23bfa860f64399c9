/* What is drawn of one run, in bounded memory. Each weight of record has room of its own, for its
 * first and its last, so that no flood of one pushes out another. */
#pragma once

#include "tools/report/reader.h"
#include "tools/report/wording.h"

enum { TIMELINE_SLICES = 64, LANE_FAULTY = WEIGHT_COUNT, LANE_COUNT };

struct timeline_row {
    json_t *record;
    json_int_t line; /* among those that are not repeats */
    const char *fault;
    json_int_t repeats; /* later refusals of the same thing */
    int64_t repeated_until;
};

struct timeline {
    size_t room;
    /* `room` rows that stay, and then a ring of as many. */
    struct timeline_lane {
        struct timeline_row *rows;
        size_t seen;
    } lanes[LANE_COUNT];
    json_t *refusals; /* the place in its lane of each that stays, by what was refused */
    json_int_t lines; /* but for repeats */
    int64_t began, latest, slice_length;
    json_int_t slices[TIMELINE_SLICES][3]; /* of alarms, refusals and the rest */
};

#define AUTO_TIMELINE __attribute__((cleanup(timeline_free)))

struct timeline timeline_new(size_t room);
void timeline_add(struct timeline *timeline, const struct audit_line *line, const char *fault);
json_t *timeline_json(const struct timeline *timeline);
void timeline_free(struct timeline *timeline);

/* A copy of about `budget` bytes at most, which says where it was shortened. */
json_t *json_shortened(const json_t *value, size_t budget);
