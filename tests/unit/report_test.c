#include "host/audit/log.h"
#include "lib/formats/json.h"
#include "support.h"
#include "tools/report/catalog.h"
#include "tools/report/report.h"
#include "tools/report/terminal.h"
#include "tools/report/timeline.h"

TestSuite(report, .init = enter_scratch_folder, .fini = leave_scratch_folder);

#define AUTO_LOG __attribute__((cleanup(audit_log_close)))

static struct error error;
static const struct string_list none;

static const char *random_event(void)
{
    return RANDOM_OF("start", "exec", "denied", "denied", "flood", "open", "close", "attempt",
                     "tripwire", "canary", "<i>");
}

static json_t *random_fields(int depth);

static json_t *random_value(int depth)
{
    switch (random_below(depth > 0 ? 8 : 6)) {
    case 0:
        return json_null();
    case 1:
        return json_boolean(random_below(2));
    case 2:
        return json_integer((json_int_t[]){0, 1, -1, INT64_MAX, INT64_MIN}[random_below(5)]);
    case 3:
        return json_sprintf("%*sé<i>", (int)random_below(1100), "");
    case 6:
        return json_pack("[oo]", random_value(depth - 1), random_value(depth - 1));
    case 7:
        return random_fields(depth - 1);
    default:
        return json_string(random_event());
    }
}

static json_t *random_fields(int depth)
{
    json_t *fields = json_object();
    for (uint64_t left = random_below(8); left > 0; left--)
        json_object_set_new(fields,
                            RANDOM_OF("host", "count", "sent", "of", "first", "argv", "labels",
                                      "name", "egress", "explain", "outcome", "canary", "<i>"),
                            random_value(depth));
    return fields;
}

static void write_log(const char *path, int records)
{
    AUTO_LOG struct audit_log log = audit_log_new();
    cr_assert(audit_log_open(&log, path, &error));
    for (int i = 1; i <= records; i++)
        cr_assert(
            audit_log_write(&log, i < records ? random_event() : "end", random_fields(2), &error));
}

Test(report, whatever_the_writer_wrote_is_sound_and_stays_text)
{
    AUTO_STRINGS struct string_list paths = {0};
    for (int i = 0; i < 110; i++) {
        AUTO_FREE char *path = heap_format("%d.jsonl", i);
        write_log(path, i % 50 ? 8 : 400);
        string_list_add(&paths, path);
    }
    json_auto_t *rows = catalog_list(&paths, &none);
    json_auto_t *report = report_make(&paths, rows);
    const json_t *chains = json_object_get(json_object_get(report, "totals"), "chains");
    cr_assert(audit_number(chains, "complete") == 110);

    AUTO_FREE char *page = NULL;
    size_t size = 0;
    FILE *to = open_memstream(&page, &size);
    report_write_page(report, to);
    fclose(to);
    cr_assert(strstr(page, "&#60;i&#62;") && !strstr(page, "<i>"));
}

Test(report, lines_pass_only_if_they_are_all_there_once_and_in_order)
{
    enum { RECORDS = 300 };
    AUTO_STRINGS struct string_list lines = {0};
    AUTO_LOG struct audit_log log = audit_log_new();
    cr_assert(audit_log_open(&log, "log", &error));
    for (int i = 1; i <= RECORDS; i++)
        cr_assert(audit_log_write(&log, i < RECORDS ? "pause" : "end", json_object(), &error));
    AUTO_FREE char *text = heap_string(file_text("log"));
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;)
        string_list_add(&lines, line);

    for (uint64_t changes = 0; changes < RECORDS; changes = changes * 5 / 4 + 1) {
        AUTO_BUFFER struct buffer changed = {0};
        bool same = true;
        for (size_t i = 0; i < RECORDS; i++) {
            size_t taken = random_below(RECORDS) < changes ? random_below(RECORDS) : i;
            same &= taken == i;
            buffer_add_text(&changed, lines.items[taken]);
            buffer_add_text(&changed, "\n");
        }
        put_file("changed", buffer_text(&changed));
        json_auto_t *verdict = log_verify("changed", &none, &error);
        cr_assert_str_eq(record_text(verdict, "state"), same ? "complete" : "broken");
    }
}

Test(report, a_shortened_value_is_small_whatever_its_shape)
{
    json_auto_t *wide = json_object();
    json_auto_t *deep = json_string("x");
    for (int i = 0; i < 1000; i++) {
        AUTO_FREE char *key = heap_format("%0*d", i, i);
        json_object_set_new(wide, key, random_value(2));
        deep = json_pack("[o]", deep);
    }
    json_auto_t *both = json_pack("{sO sO si}", "wide", wide, "deep", deep, "last", 7);
    json_auto_t *shortened = json_shortened(both, 4096);
    cr_assert(json_dumpb(shortened, NULL, 0, JSON_COMPACT) < 8192);
    cr_assert(audit_number(shortened, "last") == 7);
}
