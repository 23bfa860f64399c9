/* Records in words, for the terminal and the page alike. What comes back is still a log's own text,
 * which whoever prints it must escape. */
#pragma once

#include <jansson.h>

#include "lib/base/heap.h"

enum weight {
    WEIGHT_TRAFFIC,
    WEIGHT_STEP,
    WEIGHT_LANDMARK, /* a start or an end */
    WEIGHT_REFUSAL,
    WEIGHT_ALARM,
    WEIGHT_COUNT,
};

enum weight record_weight(const json_t *record);
/* Whether a hostile guest could have made it up. */
bool record_is_guests_word(const json_t *record);
/* One line, with the fields that this version does not know at its end. */
char *record_words(const json_t *record);
/* What does not fit that line, as a heading and a text by turns. */
void record_details(const json_t *record, struct string_list *details);

/* Fills in a pattern. A part in square brackets is left out if a field in it shows nothing.
 *   {key}, {a.b}  a field, quoted if need be
 *   {key:x}       as plain text (t), memory (m), milliseconds (d), a command (c), a short hash (h),
 *                 or not at all (-)
 *   {key#noun}    a count of that
 *   {key?word}    the word, if the field is true
 *   {key!word}    the word, if it is false or null */
char *words_fill(const char *pattern, const json_t *object);
/* The same, followed by each field that the pattern does not name, as key=value. */
char *words_fill_all(const char *pattern, const json_t *object);

struct short_text {
    char text[32];
};

/* "1,234,567" */
struct short_text count_text(json_int_t count);
/* "12 ms", "3.4 s", "5 min 6 s", "7 h 8 min" */
struct short_text duration_text(json_int_t milliseconds);
/* "2030-01-02 03:04:05", from a record's `time`. */
struct short_text time_text(const char *time);
