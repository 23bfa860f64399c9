#include <string.h>
#include <sys/param.h>

#include "lib/formats/json.h"
#include "tools/report/html.h"
#include "tools/report/reader.h"
#include "tools/report/terminal.h"
#include "tools/report/verdict.h"
#include "tools/report/wording.h"

static const char *const tones[WEIGHT_COUNT] = {
    [WEIGHT_TRAFFIC] = "traffic", [WEIGHT_STEP] = "step",   [WEIGHT_LANDMARK] = "landmark",
    [WEIGHT_REFUSAL] = "refusal", [WEIGHT_ALARM] = "alarm",
};

static const struct chain_look {
    const char *state, *tone, *words;
} chain_looks[] = {
    {"complete", "sound", "verified"},       {"running", "plain", "verified so far"},
    {"unfinished", "refusal", "unfinished"}, {"broken", "alarm", "broken"},
    {"unreadable", "alarm", "unreadable"},
};

static const struct chain_look *look_of(const json_t *verdict)
{
    const struct chain_look *look = chain_looks;
    while (!audit_is(verdict, "state", look->state))
        look++;
    return look;
}

static void write_count_chip(FILE *to, const char *tone, json_int_t count, const char *noun)
{
    if (count == 0)
        return;
    html(to, "<span class=\"chip %s\">", tone);
    html_count(to, count, noun);
    html(to, "</span> ");
}

static void write_summary(FILE *to, const json_t *run)
{
    const json_t *end = json_object_get(run, "end");
    const struct chain_look *look = look_of(json_object_get(run, "chain"));
    const char *id = record_text(run, "id"), *name = record_text(run, "name");
    AUTO_FREE char *command = words_fill("{command:c}", run);
    AUTO_FREE char *labels = words_fill_all("", json_object_get(run, "labels"));
    AUTO_FREE char *outcome = words_fill("{outcome} {exit_code}", end);
    html(to,
         "<span class=\"who\"><b>%s</b> <small>%s</small> <small>%s</small></span>\n"
         "<span class=\"chips\">",
         *name ? name
         : *id ? id
               : record_text(run, "path"),
         *name ? id : "", labels);
    write_count_chip(to, "alarm", audit_number(run, "alarms"), "alarm");
    write_count_chip(to, "refusal", audit_number(run, "denials"), "denial");
    write_count_chip(to, "guest", audit_number(run, "attempts"), "attempt");
    if (json_is_object(end))
        html(to, "<span class=\"chip %s\" title=\"The %s’s word\">%s</span> ",
             audit_is(end, "outcome", "tripwire") ? "alarm"
             : record_is_guests_word(end)         ? "guest"
                                                  : "plain",
             record_text(end, "reported_by"), outcome);
    html(to,
         "<span class=\"chip chain %s\">log %s</span></span>\n<code class=\"command\">%s</code>\n",
         look->tone, look->words, command);
    if (*id)
        html(to, "<small class=\"when\">%s · %s</small>",
             time_text(record_text(run, "started")).text,
             duration_text(audit_number(run, "duration_ms")).text);
}

static void write_verdict(FILE *to, const json_t *run)
{
    const json_t *verdict = json_object_get(run, "chain");
    const json_t *faults = json_object_get(verdict, "faults");
    AUTO_FREE char *words = audit_is(verdict, "state", "unreadable")
                                ? heap_string(record_text(verdict, "reason"))
                                : verdict_words(verdict);
    html(to, "<div class=\"verdict %s\">\n<p><b>Log %s:</b> %s.</p>\n", look_of(verdict)->tone,
         look_of(verdict)->words, words);
    AUTO_FREE char *signature = signature_words(verdict);
    if (json_array_size(faults) == 0 && json_object_get(verdict, "key"))
        html(to, "<p>It is %s.</p>\n", signature);
    for (size_t i = 0; i < json_array_size(faults); i++)
        html(to, "<p class=\"fault\">%s</p>\n", record_text(json_array_get(faults, i), "text"));
    if (audit_number(verdict, "more_faults") > 0)
        html(to, "<p class=\"fault\">and %'lld more</p>\n", audit_number(verdict, "more_faults"));
    html(to, "<p><small>File <code>%s</code>", record_text(run, "path"));
    if (*record_text(verdict, "head"))
        html(to, "<br>Last hash <code>%s</code>", record_text(verdict, "head"));
    html(to, "</small></p>\n</div>\n");
}

static json_int_t bits_in(json_int_t count)
{
    return count ? 64 - __builtin_clzll((unsigned long long)count) : 0;
}

/* A bar for each slice of time: its height is by the logarithm of its records, and its colour is
 * that of the gravest. */
static void write_strip(FILE *to, const json_t *run)
{
    static const char *const slice_tones[] = {"alarm", "refusal", "plain"};
    const json_t *timeline = json_object_get(run, "timeline");
    const json_t *slices = json_object_get(timeline, "slices");
    json_int_t count = (json_int_t)json_array_size(slices),
               length = audit_number(timeline, "slice_ms");
    html(to,
         "<figure><svg viewBox=\"0 0 %lld 24\" preserveAspectRatio=\"none\" role=\"img\" "
         "aria-label=\"Records over time\">",
         MAX(count, 32) * 10);
    for (json_int_t i = 0; i < count; i++) {
        json_int_t records = 0;
        size_t tone = 0;
        for (size_t j = COUNT_OF(slice_tones); j-- > 0;) {
            json_int_t part =
                json_integer_value(json_array_get(json_array_get(slices, (size_t)i), j));
            records += part;
            tone = part ? j : tone;
        }
        json_int_t height = tone == 0 ? 24 : MIN(4 + 2 * bits_in(records), 24);
        if (records == 0)
            continue;
        html(to, "<rect class=\"%s\" x=\"%lld\" y=\"%lld\" width=\"9\" height=\"%lld\"><title>",
             slice_tones[tone], i * 10, 24 - height, height);
        html_count(to, records, "record");
        html(to, " from %s</title></rect>", duration_text(i * length).text);
    }
    html(to, "</svg><figcaption><span>start</span><span>%s</span></figcaption></figure>\n",
         duration_text(audit_number(run, "duration_ms")).text);
}

static void write_gap(FILE *to, json_int_t count)
{
    if (count == 0)
        return;
    html(to, "<li class=\"gap\">");
    html_count(to, count, "record");
    html(to, " not drawn</li>\n");
}

static void write_row(FILE *to, const json_t *row)
{
    const json_t *record = json_object_get(row, "record");
    const char *fault = record_text(row, "fault"), *member = record_text(record, "sandbox");
    AUTO_FREE char *words = record_words(record);
    AUTO_STRINGS struct string_list details = {0};
    write_gap(to, audit_number(row, "skipped_before"));
    html(to,
         "<li class=\"%s\"><span class=\"at\" title=\"Record %lld, %s\">%s</span><b>%s</b><div>",
         *fault ? "alarm" : tones[record_weight(record)], audit_number(record, "seq"),
         record_text(record, "time"), duration_text(audit_number(row, "at_ms")).text,
         record_text(record, "event"));
    if (*fault)
        html(to, "<span class=\"chip alarm\">%s</span> ", fault);
    if (*member)
        html(to, "<span class=\"chip plain\">%s</span> ", member);
    if (record_is_guests_word(record))
        html(to, GUESTS_WORD " ");
    html(to, "<code>%s</code>", words);
    if (audit_number(row, "repeats") > 0)
        html(to, " <span class=\"chip refusal\">%'lld more, until %s</span>",
             audit_number(row, "repeats"),
             duration_text(audit_number(row, "repeated_until_ms")).text);
    record_details(record, &details);
    if (details.count > 0) {
        html(to, "<dl>");
        for (size_t i = 0; i < details.count; i += 2)
            html(to, "<dt>%s<dd>%s", details.items[i], details.items[i + 1]);
        html(to, "</dl>");
    }
    html(to, "</div></li>\n");
}

static void write_timeline(FILE *to, const json_t *run)
{
    const json_t *timeline = json_object_get(run, "timeline");
    const json_t *rows = json_object_get(timeline, "rows");
    const json_t *left_out = json_object_get(timeline, "left_out");
    if (json_array_size(rows) == 0)
        return;
    write_strip(to, run);
    html(to, "<ol>\n");
    for (size_t i = 0; i < json_array_size(rows); i++)
        write_row(to, json_array_get(rows, i));
    write_gap(to, audit_number(timeline, "skipped_after"));
    html(to, "</ol>\n");
    AUTO_FREE char *kinds =
        words_fill("[, {alarms#alarm}][, {refusals#refusal}][, {faulty#faulty record}]"
                   "[, {starts_and_ends:t} starts and ends][, {steps#other step}]"
                   "[, {traffic#record} of traffic]",
                   left_out);
    if (*kinds)
        html(to,
             "<p class=\"note\">Left out, between the first and the last of their kind: %s. "
             "<code>cordon audit show</code> prints every record.</p>\n",
             kinds + strlen(", "));
}

void html_run(FILE *to, const json_t *run, json_int_t number, bool open)
{
    if (!json_is_object(json_object_get(run, "timeline"))) {
        html(to, "<div class=\"card run %s\" id=\"run-%lld\"><div class=\"line\">",
             record_text(run, "concern"), number);
        write_summary(to, run);
        html(to, "</div></div>\n");
        return;
    }
    html(to, "<details class=\"card run %s\"%s><summary class=\"line\">",
         record_text(run, "concern"), open ? " open" : "");
    write_summary(to, run);
    /* A browser opens the fold when a link leads inside it. */
    html(to, "</summary>\n<div class=\"inside\" id=\"run-%lld\">\n", number);
    write_verdict(to, run);
    write_timeline(to, run);
    html(to, "</div></details>\n");
}
