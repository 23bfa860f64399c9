#include <stdio.h>
#include <string.h>

#include "host/sandbox/host.h"
#include "lib/base/text.h"
#include "lib/formats/json.h"
#include "programs/cli/cli.h"
#include "tools/doctor/checkup.h"
#include "tools/doctor/host_report.h"
#include "tools/emulate/paths.h"

static struct {
    bool json, quick;
    const char *report;
} values;

static const struct flag flags[] = {
    {0, "json", NULL, "Print one JSON object", FLAG_SWITCH, &values.json},
    {0, "quick", NULL, "Boot no guest", FLAG_SWITCH, &values.quick},
    {0, "report", "FILE", "Also run trials and a benchmark, and write a file to attach to a bug",
     FLAG_VALUE, &values.report},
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

static bool doctor_main(struct invocation *invocation, struct error *error)
{
    if (invocation->emulate)
        return emulated_path_lasts(values.report, error) &&
               forward_to_emulated_host(invocation, false, false, error);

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
        !host_report_write(values.report, checks, checkup.ready && !values.quick, &passed, error))
        return false;
    invocation->status = !passed && !(checkup.ready && values.quick);
    return true;
}

const struct command_spec doctor_command = {
    .name = "doctor",
    .usage = "[--json] [--quick] [--report FILE]",
    .summary = "Check whether this host can run Cordon, and say what it lacks",
    .flags = flags,
    .no_operands = "`cordon doctor` takes no arguments",
    .run = doctor_main,
};
