/* None of these needs KVM, so they run where they are given, even with --emulate. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "audit/reader.h"
#include "base/descriptor.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/cli.h"
#include "control/registry.h"
#include "report/catalog.h"
#include "report/needs.h"
#include "report/report.h"
#include "report/terminal.h"

enum { STATUS_UNSOUND = 1 };

struct values {
    bool json, quiet, follow;
    const char *output;
    struct string_list labels, heads;
};

#define AT(field) offsetof(struct values, field)
#define LOG_NOTES \
    "A LOG is a file, a folder of them, a run's id or the start of one, or a sandbox's name."
#define LABEL_HELP "Only runs that have this label; repeatable"

static const struct flag ls_flags[] = {
    {0, "label", "KEY[=VALUE]", LABEL_HELP, FLAG_LIST, AT(labels)},
    {0, "json", NULL, "Print one JSON array", FLAG_SWITCH, AT(json)},
    {'q', "quiet", NULL, "Print only the logs' paths", FLAG_SWITCH, AT(quiet)},
    {0},
};

static const struct flag show_flags[] = {
    {'f', "follow", NULL, "Go on until the run has ended", FLAG_SWITCH, AT(follow)},
    {0, "json", NULL, "Print each record as a JSON object", FLAG_SWITCH, AT(json)},
    {0},
};

static const struct flag verify_flags[] = {
    {0, "head", "HASH", "Require a result's `audit_hash`; repeatable", FLAG_LIST, AT(heads)},
    {0, "json", NULL, "Print a JSON object for each log", FLAG_SWITCH, AT(json)},
    {0},
};

static const struct flag report_flags[] = {
    {0, "label", "KEY[=VALUE]", LABEL_HELP, FLAG_LIST, AT(labels)},
    {'o', "output", "FILE", "Write it here, not to stdout", FLAG_VALUE, AT(output)},
    {0, "json", NULL, "Write JSON, not a page", FLAG_SWITCH, AT(json)},
    {0},
};

/* Only the registry knows of a log that --audit put elsewhere. */
static char *log_in_registry(const char *name)
{
    struct error ignored;
    AUTO_CLOSE int registry = registry_check_name(name, &ignored) ? registry_open(&ignored) : -1;
    json_auto_t *entry = registry < 0 ? NULL : entry_read(registry, name);
    return entry ? heap_string(audit_text(entry, "audit_log")) : NULL;
}

static int list_logs(const struct values *values, const struct string_list *paths,
                     struct error *error)
{
    json_auto_t *rows = catalog_list(paths, &values->labels);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_object_del(json_array_get(rows, i), "index");
        if (values->quiet && !values->json)
            print_escaped(stdout, "%s", audit_text(json_array_get(rows, i), "path"));
    }
    if (values->json)
        return print_json(json_incref(rows), error) ? 0 : STATUS_FAILED;
    if (!values->quiet)
        listing_print(rows);
    return 0;
}

static int show_log(const struct values *values, const struct string_list *paths,
                    struct error *error)
{
    if (paths->count != 1) {
        error_set(error, "that folder holds %zu logs; name one", paths->count);
        return STATUS_FAILED;
    }
    json_auto_t *verdict = log_show(paths->items[0], values->json, values->follow, error);
    if (!verdict && errno == EPIPE)
        _exit(0);
    if (!verdict)
        return STATUS_FAILED;
    bool broken = audit_is(verdict, "state", "broken");
    if (broken || audit_is(verdict, "state", "unfinished"))
        verdict_print(verdict, stderr);
    return broken ? STATUS_UNSOUND : 0;
}

/* One that cannot be read does not hold up the rest. */
static int verify_logs(const struct values *values, const struct string_list *paths,
                       struct error *error)
{
    if (paths->count == 0 || (values->heads.count > 0 && paths->count > 1)) {
        error_set(error, paths->count ? "--head is one log's; name only that log"
                                      : "there is no *.jsonl in that folder; name the logs");
        return STATUS_FAILED;
    }
    int status = 0;
    for (size_t i = 0; i < paths->count; i++) {
        struct error cause;
        json_auto_t *verdict = log_verify(paths->items[i], &values->heads, &cause);
        if (verdict && !values->json)
            verdict_print(verdict, stdout);
        if (!verdict || (values->json && !print_json(json_incref(verdict), &cause))) {
            if (status == STATUS_FAILED)
                refuse(error);
            *error = cause;
            status = STATUS_FAILED;
        } else if (!audit_is(verdict, "state", "complete") &&
                   !audit_is(verdict, "state", "running")) {
            status = status ?: STATUS_UNSOUND;
        }
    }
    return status;
}

static int report_logs(const struct values *values, const struct string_list *paths,
                       struct error *error)
{
    if (!values->output && !values->json && isatty(STDOUT_FILENO)) {
        error_set(error, "a report is a web page; name a file for it, as in -o report.html");
        return STATUS_FAILED;
    }
    json_auto_t *rows = catalog_list(paths, &values->labels);
    if (json_array_size(rows) == 0) {
        error_set(error, "there is no log%s to report on; `cordon audit ls` lists the runs",
                  values->labels.count ? " with those labels" : "");
        return STATUS_FAILED;
    }
    if (!report_check_destination(values->output, paths, error))
        return STATUS_FAILED;
    json_auto_t *report = report_make(paths, rows);
    const json_t *chains = json_object_get(json_object_get(report, "totals"), "chains");
    json_int_t unsound = audit_number(chains, "broken") + audit_number(chains, "unreadable");
    if (unsound > 0)
        say("logs that are broken or unreadable: %lld; the report has them first", unsound);
    return report_save(report, values->json, values->output, error) ? 0 : STATUS_FAILED;
}

static int suggest_rules(const struct values *values, const struct string_list *paths,
                         struct error *error)
{
    __attribute__((cleanup(needs_free))) struct needs needs = {0};
    if (paths->count == 0) {
        error_set(error, "there is no *.jsonl in that folder; name the logs");
        return STATUS_FAILED;
    }
    for (size_t i = 0; i < paths->count; i++)
        if (!needs_read(&needs, paths->items[i], error))
            return STATUS_FAILED;
    AUTO_FREE char *rules = needs_as_rules(&needs);
    fputs(rules, stdout);
    return 0;
}

/* An action returns the exit status, and sets the error if that is STATUS_FAILED. */
static int run_action(int (*action)(const struct values *, const struct string_list *paths,
                                    struct error *),
                      const struct invocation *invocation)
{
    struct values values = {0};
    AUTO_STRINGS struct string_list operands = {0};
    AUTO_STRINGS struct string_list paths = {0};
    struct error error;
    bool found = flags_parse(invocation->command, invocation, &values, &operands, &error) &&
                 (operands.count > 0 || catalog_find(NULL, log_in_registry, &paths, &error));
    for (size_t i = 0; found && i < operands.count; i++)
        found = catalog_find(operands.items[i], log_in_registry, &paths, &error);
    int status = found ? action(&values, &paths, &error) : STATUS_FAILED;
    string_list_free(&values.labels);
    string_list_free(&values.heads);
    if (status != STATUS_FAILED && (fflush(stdout) != 0 || ferror(stdout))) {
        error_set_errno(&error, "cannot write to stdout");
        status = STATUS_FAILED;
    }
    return status == STATUS_FAILED ? refuse(&error) : status;
}

static int ls_main(const struct invocation *invocation)
{
    return run_action(list_logs, invocation);
}

static const struct command_spec ls_spec = {
    .name = "audit ls",
    .usage = "[FLAGS] [LOG...]",
    .summary = "List the runs that have a log",
    .notes = LOG_NOTES,
    .flags = ls_flags,
    .operands = {0, ANY_NUMBER},
    .run = ls_main,
};

static int show_main(const struct invocation *invocation)
{
    return run_action(show_log, invocation);
}

static const struct command_spec show_spec = {
    .name = "audit show",
    .usage = "[-f] [--json] LOG",
    .summary = "Print a log's records",
    .notes = LOG_NOTES,
    .flags = show_flags,
    .operands = {1, 1},
    .run = show_main,
};

static int verify_main(const struct invocation *invocation)
{
    return run_action(verify_logs, invocation);
}

static const struct command_spec verify_spec = {
    .name = "audit verify",
    .usage = "[--head HASH] [--json] LOG...",
    .summary = "Find a record that was edited, dropped, reordered or cut off",
    .notes = LOG_NOTES,
    .flags = verify_flags,
    .operands = {1, ANY_NUMBER},
    .run = verify_main,
};

static int report_main(const struct invocation *invocation)
{
    return run_action(report_logs, invocation);
}

static const struct command_spec report_spec = {
    .name = "audit report",
    .usage = "[FLAGS] [LOG...]",
    .summary = "Make one web page of many runs, with what recurs across them",
    .notes = LOG_NOTES,
    .flags = report_flags,
    .operands = {0, ANY_NUMBER},
    .run = report_main,
};

static const struct command_spec *const subcommands[] = {&ls_spec, &show_spec, &verify_spec,
                                                         &report_spec, NULL};

const struct command_spec audit_command = {
    .name = "audit",
    .usage = "ls | show LOG | verify LOG... | report [LOG...]",
    .summary = "List, show and verify audit logs, and report on many",
    .notes = LOG_NOTES,
    .subcommands = subcommands,
};

static int suggest_main(const struct invocation *invocation)
{
    return run_action(suggest_rules, invocation);
}

static const struct flag no_flags[] = {{0}};

const struct command_spec suggest_command = {
    .name = "suggest",
    .usage = "LOG...",
    .summary = "Print the narrowest [egress] rules that would have let some runs through",
    .notes = LOG_NOTES " It changes no file, and grants nothing.",
    .flags = no_flags,
    .operands = {1, ANY_NUMBER},
    .run = suggest_main,
};
