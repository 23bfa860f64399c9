/* The page has no script and loads nothing. Its policy forbids both, in case some text should ever
 * get past the escaping. */
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>

#include "lib/base/text.h"
#include "lib/formats/json.h"
#include "tools/report/html.h"
#include "tools/report/reader.h"
#include "tools/report/report.h"
#include "tools/report/wording.h"

enum { RUNS_LISTED = 1000 };

extern const char page_style[];
__asm__(".pushsection .rodata\n"
        "page_style: .incbin \"vmm/tools/report/page.css\"\n"
        ".byte 0\n"
        ".popsection");

static const struct kind {
    const char *key, *tone, *title, *name, *counted;
} kinds[] = {
    {"canaries", "alarm", "The same canary was read", "Canary", "Reads"},
    {"tripwires", "alarm", "The same tripwire fired", "Tripwire", "Times"},
    {"misused_secrets", "alarm", "The same secret was misused", "Secret", "Times"},
    {"denied_hosts", "refusal", "The same host was denied", "Host", "Denials"},
    {"sent_to", "plain", "Several runs sent to one host", "Host", "Connections"},
    {"attempts", "refusal", "The same host was tried with no network device", "Host", "Attempts"},
};

static void write_head(FILE *to, const json_t *totals)
{
    uint8_t random[16];
    char nonce[2 * sizeof random + 1];
    INVARIANT(getrandom(random, sizeof random, 0) == sizeof random);
    text_hex(nonce, random, sizeof random);
    html(to,
         "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
         "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
         "style-src 'nonce-%s'; base-uri 'none'; form-action 'none'\">\n"
         "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
         "<title>Cordon audit report: ",
         nonce);
    html_count(to, audit_number(totals, "runs"), "run");
    html(to, "</title>\n<style nonce=\"%s\">\n", nonce);
    fputs(page_style, to);
    html(to, "</style>\n</head>\n");
}

static void write_tile(FILE *to, const char *tone, json_int_t count, const char *what)
{
    html(to, "<li class=\"%s\"><b>%'lld</b> %s</li>\n", count ? tone : "zero", count, what);
}

static void write_header(FILE *to, const json_t *totals)
{
    const json_t *chains = json_object_get(totals, "chains");
    struct short_text first = time_text(record_text(totals, "first_started"));
    struct short_text last = time_text(record_text(totals, "last_started"));
    html(to, "<header>\n<h1>Cordon audit report</h1>\n<p>");
    html_count(to, audit_number(totals, "runs"), "run");
    html(to, " and ");
    html_count(to, audit_number(totals, "records"), "record");
    if (strcmp(first.text, last.text) != 0)
        html(to, ", started from %s to %s UTC", first.text, last.text);
    else if (*first.text)
        html(to, ", started at %s UTC", first.text);
    html(to, ".</p>\n<ul class=\"tiles\">\n");
    write_tile(to, "alarm", audit_number(totals, "alarms"), "Alarms");
    write_tile(to, "refusal", audit_number(totals, "denials"), "Denials");
    write_tile(to, "alarm", audit_number(chains, "broken") + audit_number(chains, "unreadable"),
               "Broken logs");
    write_tile(to, "refusal", audit_number(chains, "unfinished"), "Unfinished logs");
    write_tile(to, "plain", audit_number(chains, "running"), "Still running");
    write_tile(to, "sound", audit_number(chains, "complete"), "Verified logs");
    html(to, "</ul>\n</header>\n");
}

/* `listed` has the number of each run that is on the page, by its id. */
static void write_examples(FILE *to, const json_t *entry, const json_t *listed)
{
    const json_t *ids = json_object_get(entry, "latest_runs");
    for (size_t i = 0; i < json_array_size(ids); i++) {
        const char *id = json_string_value(json_array_get(ids, i));
        const json_t *run = json_object_get(listed, id);
        if (run)
            html(to, "<a href=\"#run-%lld\" title=\"%s\">%s</a> ", audit_number(run, "number"), id,
                 record_text(run, "title"));
        else
            html(to, "<span>%s</span> ", id);
    }
    json_int_t more = audit_number(entry, "runs") - (json_int_t)json_array_size(ids);
    if (more > 0)
        html(to, "<span>and %'lld more</span>", more);
}

static void write_kind(FILE *to, const struct kind *kind, const json_t *found, const json_t *listed)
{
    const json_t *entries = json_object_get(found, "entries");
    html(to, "<section class=\"card %s\" id=\"%s\">\n<h3>%s", kind->tone, kind->key, kind->title);
    if (strcmp(kind->key, "attempts") == 0)
        html(to, " " GUESTS_WORD);
    html(to, "</h3>\n<table>\n<thead><tr><th>%s<th>Runs<th>%s<th>Latest runs</thead>\n", kind->name,
         kind->counted);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        AUTO_FREE char *sent = words_fill("[{sent#byte} sent]", entry);
        html(to, "<tr><td><code>%s</code> <small>%s</small><td>%'lld<td>%'lld<td>",
             record_text(entry, "name"), sent, audit_number(entry, "runs"),
             audit_number(entry, "count"));
        write_examples(to, entry, listed);
        html(to, "\n");
    }
    html(to, "</table>\n");
    if (audit_number(found, "more") > 0)
        html(to, "<p class=\"note\">Left out: %'lld more, none of them in more runs.</p>\n",
             audit_number(found, "more"));
    html(to, "</section>\n");
}

static void write_recurring(FILE *to, const json_t *recurring, const json_t *runs)
{
    json_auto_t *listed = json_object();
    for (size_t i = MIN(json_array_size(runs), RUNS_LISTED); i-- > 0;) {
        const json_t *run = json_array_get(runs, i);
        const char *id = record_text(run, "id"), *name = record_text(run, "name");
        const char *dash = strrchr(id, '-');
        json_object_set_new(listed, id,
                            json_pack("{sI ss}", "number", (json_int_t)i + 1, "title",
                                      *name  ? name
                                      : dash ? dash + 1
                                             : id));
    }
    size_t shown = 0;
    json_int_t uncounted = 0;
    html(to, "<h2>What recurs across runs</h2>\n");
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        const json_t *found = json_object_get(recurring, kind->key);
        uncounted = audit_sum(uncounted, audit_number(found, "uncounted"));
        if (json_array_size(json_object_get(found, "entries")) > 0) {
            write_kind(to, kind, found, listed);
            shown++;
        }
    }
    if (shown == 0)
        html(to, "<p>No canary, tripwire, misused secret or host is in more than one run.</p>\n");
    if (uncounted > 0) {
        html(to, "<p class=\"note\">Not compared: ");
        html_count(to, uncounted, "event");
        html(to,
             " that a log only counted, or of a run that named too many different things.</p>\n");
    }
}

static void write_runs(FILE *to, const json_t *runs)
{
    size_t count = json_array_size(runs);
    json_int_t drawn = 0;
    for (size_t i = 0; i < count; i++)
        drawn += json_is_object(json_object_get(json_array_get(runs, i), "timeline"));
    html(to, "<h2>Runs</h2>\n<p class=\"note\">The most pressing first, and then the latest.");
    if (drawn < (json_int_t)count)
        html(to,
             " The first %'lld have a timeline; <code>cordon audit report ID</code> draws any "
             "other.",
             drawn);
    html(to, "</p>\n");
    for (size_t i = 0; i < MIN(count, RUNS_LISTED); i++) {
        const json_t *run = json_array_get(runs, i);
        html_run(to, run, (json_int_t)i + 1,
                 count == 1 || (i == 0 && !audit_is(run, "concern", "none")));
    }
    if (count > RUNS_LISTED) {
        html(to, "<p class=\"note\" id=\"unlisted\">Left out: ");
        html_count(to, (json_int_t)(count - RUNS_LISTED), "more run");
        html(to, ", none more pressing than the last above. They are verified and counted on this "
                 "page, and <code>--json</code> lists them.</p>\n");
    }
}

void report_write_page(const json_t *report, FILE *to)
{
    const json_t *totals = json_object_get(report, "totals"),
                 *runs = json_object_get(report, "runs");
    write_head(to, totals);
    html(to, "<body>\n");
    write_header(to, totals);
    html(to, "<main>\n");
    if (json_array_size(runs) > 1)
        write_recurring(to, json_object_get(report, "recurring"), runs);
    write_runs(to, runs);
    html(to,
         "</main>\n<footer>\n<p>An alarm is a record of a tripwire, a canary, a secret’s misuse, a "
         "device fault or a freeze. " GUESTS_WORD " marks what a "
         "hostile guest could have made up.</p>\n"
         "<p>A verified log agrees with its own hashes. The chain has no key, so compare its last "
         "hash with the result’s <code>audit_hash</code>, kept elsewhere.</p>\n"
         "<p>Made by Cordon %s at %s UTC.</p>\n</footer>\n</body>\n</html>\n",
         record_text(report, "version"), time_text(record_text(report, "made")).text);
}
