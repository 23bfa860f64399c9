/* An audit log that anybody may have written, as `cordon audit` and `cordon suggest` read it. */
#include "../fuzz.h"
#include "host/audit/log.h"
#include "lib/formats/json.h"
#include "tools/report/catalog.h"
#include "tools/report/needs.h"
#include "tools/report/report.h"

static const struct string_list paths = {(char *[]){"log.jsonl"}, 1};

void fuzz_prepare(void)
{
    enter_own_folder();
}

/* Each line is an event's name and its fields, and becomes a record with the right hashes. */
static void write_log(struct cursor input)
{
    struct audit_log log = audit_log_new();
    struct error error;
    unlink(*paths.items);
    INVARIANT(audit_log_open(&log, *paths.items, &error));
    while (input.left > 0 && !input.failed) {
        struct cursor line = draw_line(&input);
        json_auto_t *fields = json_loadb((const char *)line.bytes, line.left, 0, NULL);
        if (*record_text(fields, "event"))
            audit_log_write(&log, record_text(fields, "event"), json_incref(fields), &error);
        else
            dprintf(log.fd, "%.*s\n", (int)line.left, line.bytes);
    }
    audit_log_close(&log);
}

static void judge_page(void)
{
    AUTO_FREE char *page = NULL;
    size_t size;
    json_auto_t *rows = catalog_list(&paths, &(struct string_list){0});
    json_auto_t *report = report_make(&paths, rows);
    FILE *to = open_memstream(&page, &size);
    report_write_page(report, to);
    fclose(to);
    PROPERTY(!strstr(page, "<marquee"), "a log's text stays text in a page");
    if (strstr(page, "&#60;marquee"))
        MILESTONE("a log's text reaches the page");
}

static void judge_rules(void)
{
    __attribute__((cleanup(needs_free))) struct needs needs = {0};
    struct error error;
    if (!needs_read(&needs, *paths.items, &error))
        return;
    AUTO_FREE char *rules = needs_as_rules(&needs);
    PROPERTY(is_harmless(cursor_over(rules, strlen(rules))), "and in rules");
    if (strstr(rules, "[egress "))
        MILESTONE("a rule is suggested");
}

void fuzz_one(struct cursor input)
{
    write_log(input);
    judge_page();
    judge_rules();
}
