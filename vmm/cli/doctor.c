#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/cli.h"
#include "emulate/paths.h"
#include "supervisor/checkup.h"
#include "supervisor/host.h"
#include "supervisor/host_report.h"

struct values {
    bool json, quick;
    const char *report;
};

static const struct flag flags[] = {
    {0, "json", NULL, "Print one JSON object", FLAG_SWITCH, offsetof(struct values, json)},
    {0, "quick", NULL, "Boot no guest", FLAG_SWITCH, offsetof(struct values, quick)},
    {0, "report", "FILE", "Also run trials and a benchmark, and write a file to attach to a bug",
     FLAG_VALUE, offsetof(struct values, report)},
    {0},
};

static const char *const status_names[] = {[CHECK_OK] = "ok",
                                           [CHECK_NOTE] = "note",
                                           [CHECK_FAILED] = "failed",
                                           [CHECK_SKIPPED] = "skipped"};

static json_t *checkup_json(const struct checkup *checkup)
{
    json_t *checks = json_array();
    for (const struct finding *finding = checkup->findings;
         finding < checkup->findings + checkup->count; finding++)
        json_array_append_new(checks, json_pack("{ss ss so}", "name", finding->name, "status",
                                                status_names[finding->status], "detail",
                                                json_text(finding->detail.message)));
    return json_pack("{sb ss so}", "ready", checkup->ready, "host", host_kind_name(host_kind()),
                     "checks", checks);
}

static void print_table(const struct checkup *checkup)
{
    for (const struct finding *finding = checkup->findings;
         finding < checkup->findings + checkup->count; finding++) {
        AUTO_FREE char *detail =
            text_escape(finding->detail.message, strlen(finding->detail.message), ESCAPE_CONTROLS);
        printf("%-8s %-14s %s\n", status_names[finding->status], finding->name, detail);
    }
    puts(checkup->ready ? "\nCordon can run here."
                        : "\nCordon cannot run here until what failed is mended.");
}

static int doctor_main(const struct invocation *invocation)
{
    struct values values = {0};
    AUTO_STRINGS struct string_list operands = {0};
    struct error error;
    if (!flags_parse(&doctor_command, invocation, &values, &operands, &error))
        return refuse(&error);
    if (operands.count > 0)
        return refuse(&(struct error){"`cordon doctor` takes no arguments"});
    if (invocation->emulate && !emulated_path_lasts(values.report, &error))
        return refuse(&error);
    if (invocation->emulate)
        return run_in_emulated_host(invocation);
    static struct checkup checkup;
    checkup_run(&checkup, !values.quick);
    json_auto_t *checks = checkup_json(&checkup);
    AUTO_FREE char *line = json_line(checks);
    if (values.json)
        puts(line);
    else
        print_table(&checkup);
    fflush(stdout);
    bool passed = checkup.ready;
    if (values.report &&
        !host_report_write(values.report, checks, checkup.ready && !values.quick, &passed, &error))
        return refuse(&error);
    return passed || (checkup.ready && values.quick) ? 0 : 1;
}

const struct command_spec doctor_command = {
    .name = "doctor",
    .usage = "[--json] [--quick] [--report FILE]",
    .summary = "Check whether this host can run Cordon, and say what it lacks",
    .flags = flags,
    .run = doctor_main,
};
