/* None of these needs KVM, so they run where they are given, even with --emulate. */
#include <errno.h>
#include <unistd.h>

#include "host/audit/keys.h"
#include "host/control/registry.h"
#include "lib/base/descriptor.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/formats/json.h"
#include "lib/formats/printing.h"
#include "lib/formats/signature.h"
#include "programs/cli/cli.h"
#include "tools/report/catalog.h"
#include "tools/report/needs.h"
#include "tools/report/reader.h"
#include "tools/report/report.h"
#include "tools/report/terminal.h"

enum { STATUS_UNSOUND = 1 };

static struct {
    bool json, quiet, follow;
    const char *output, *key;
    struct string_list labels, heads;
} values;

#define LOG_NOTES \
    "A LOG is a file, a folder of them, a run's id or the start of one, or a sandbox's name."
#define LABEL_HELP "Only runs that have this label; repeatable"

static const struct flag ls_flags[] = {
    {0, "label", "KEY[=VALUE]", LABEL_HELP, FLAG_LIST, &values.labels},
    {0, "json", NULL, "Print one JSON array", FLAG_SWITCH, &values.json},
    {'q', "quiet", NULL, "Print only the logs' paths", FLAG_SWITCH, &values.quiet},
    {0},
};

static const struct flag show_flags[] = {
    {'f', "follow", NULL, "Go on until the run has ended", FLAG_SWITCH, &values.follow},
    {0, "json", NULL, "Print each record as a JSON object", FLAG_SWITCH, &values.json},
    {0},
};

static const struct flag verify_flags[] = {
    {0, "head", "HASH", "Require a result's `audit_hash`; repeatable", FLAG_LIST, &values.heads},
    {0, "key", "FILE", "Require that this public key signed all of it", FLAG_VALUE, &values.key},
    {0, "json", NULL, "Print a JSON object for each log", FLAG_SWITCH, &values.json},
    {0},
};

static const struct flag report_flags[] = {
    {0, "label", "KEY[=VALUE]", LABEL_HELP, FLAG_LIST, &values.labels},
    {'o', "output", "FILE", "Write it here, not to stdout", FLAG_VALUE, &values.output},
    {0, "json", NULL, "Write JSON, not a page", FLAG_SWITCH, &values.json},
    {0},
};

/* Only the registry knows of a log that --audit put elsewhere. */
char *log_in_registry(const char *name)
{
    struct error ignored;
    AUTO_CLOSE int registry = registry_check_name(name, &ignored) ? registry_open(&ignored) : -1;
    json_auto_t *entry = registry < 0 ? NULL : entry_read(registry, name);
    return entry ? heap_string(record_text(entry, "audit_log")) : NULL;
}

static struct string_list paths;

static bool find_logs(const struct invocation *invocation, struct error *error)
{
    bool found =
        invocation->operands.count > 0 || catalog_find(NULL, log_in_registry, &paths, error);
    for (size_t i = 0; found && i < invocation->operands.count; i++)
        found = catalog_find(invocation->operands.items[i], log_in_registry, &paths, error);
    return found;
}

static bool list_logs(struct invocation *invocation, struct error *error)
{
    if (!find_logs(invocation, error))
        return false;
    json_auto_t *rows = catalog_list(&paths, &values.labels);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_object_del(json_array_get(rows, i), "index");
        if (values.quiet && !values.json)
            print_escaped(stdout, "%s", record_text(json_array_get(rows, i), "path"));
    }
    if (!values.json && !values.quiet)
        listing_print(rows);
    return values.json ? print_json(json_incref(rows), error) : print_flush(error);
}

static bool show_log(struct invocation *invocation, struct error *error)
{
    if (!find_logs(invocation, error))
        return false;
    if (paths.count != 1)
        return fail(error, "that folder holds %zu logs; name one", paths.count);
    json_auto_t *verdict = log_show(paths.items[0], values.json, values.follow, error);
    if (!verdict && errno == EPIPE)
        _exit(0);
    invocation->status = audit_is(verdict, "state", "broken") ? STATUS_UNSOUND : 0;
    if (invocation->status || audit_is(verdict, "state", "unfinished"))
        verdict_print(verdict, stderr);
    return verdict && print_flush(error);
}

static void require_key(json_t *verdict, const struct public_key *key)
{
    if (!verdict || (audit_is(verdict, "key", key_text(key).hex) &&
                     audit_number(verdict, "signed_records") == audit_number(verdict, "records")))
        return;
    const char *text =
        *record_text(verdict, "key") ? "that key has not signed all of it" : "it has no signature";
    json_array_append_new(
        json_object_get(verdict, "faults"),
        json_pack("{ss sn sn si ss}", "kind", "key", "line", "seq", "count", 1, "text", text));
    json_object_set_new(verdict, "state", json_string("broken"));
}

/* One that cannot be read does not hold up the rest. */
static bool verify_logs(struct invocation *invocation, struct error *error)
{
    if (!find_logs(invocation, error))
        return false;
    struct public_key key;
    if (values.key && !public_key_read(values.key, &key, error))
        return false;
    if (paths.count == 0 || (values.heads.count > 0 && paths.count > 1))
        return fail(error, paths.count ? "--head is one log's; name only that log"
                                       : "there is no *.jsonl in that folder; name the logs");
    for (size_t i = 0; i < paths.count; i++) {
        json_auto_t *verdict = log_verify(paths.items[i], &values.heads, error);
        if (values.key)
            require_key(verdict, &key);
        if (verdict && !values.json)
            verdict_print(verdict, stdout);
        if (!verdict || (values.json && !print_json(json_incref(verdict), error)))
            complain(invocation, error);
        else if (!audit_is(verdict, "state", "complete") && !audit_is(verdict, "state", "running"))
            invocation->status = invocation->status ?: STATUS_UNSOUND;
    }
    return invocation->status == STATUS_FAILED || print_flush(error);
}

static bool report_logs(struct invocation *invocation, struct error *error)
{
    if (!find_logs(invocation, error))
        return false;
    if (!values.output && !values.json && isatty(STDOUT_FILENO))
        return fail(error, "a report is a web page; name a file for it, as in -o report.html");
    json_auto_t *rows = catalog_list(&paths, &values.labels);
    if (json_array_size(rows) == 0)
        return fail(error, "there is no log%s to report on; `cordon audit ls` lists the runs",
                    values.labels.count ? " with those labels" : "");
    if (!report_check_destination(values.output, &paths, error))
        return false;
    json_auto_t *report = report_make(&paths, rows);
    const json_t *chains = json_object_get(json_object_get(report, "totals"), "chains");
    json_int_t unsound = audit_number(chains, "broken") + audit_number(chains, "unreadable");
    if (unsound > 0)
        say("logs that are broken or unreadable: %lld; the report has them first", unsound);
    return report_save(report, values.json, values.output, error) && print_flush(error);
}

static bool suggest_rules(struct invocation *invocation, struct error *error)
{
    __attribute__((cleanup(needs_free))) struct needs needs = {0};
    if (!find_logs(invocation, error))
        return false;
    if (paths.count == 0)
        return fail(error, "there is no *.jsonl in that folder; name the logs");
    for (size_t i = 0; i < paths.count; i++)
        if (!needs_read(&needs, paths.items[i], error))
            return false;
    AUTO_FREE char *rules = needs_as_rules(&needs);
    fputs(rules, stdout);
    return print_flush(error);
}

static const struct command_spec ls_spec = {
    .name = "audit ls",
    .usage = "[FLAGS] [LOG...]",
    .summary = "List the runs that have a log",
    .notes = LOG_NOTES,
    .flags = ls_flags,
    .operands = {0, ANY_NUMBER},
    .run = list_logs,
};

static const struct command_spec show_spec = {
    .name = "audit show",
    .usage = "[-f] [--json] LOG",
    .summary = "Print a log's records",
    .notes = LOG_NOTES,
    .flags = show_flags,
    .operands = {1, 1},
    .run = show_log,
};

static const struct command_spec verify_spec = {
    .name = "audit verify",
    .usage = "[FLAGS] LOG...",
    .summary = "Find a record that was edited, dropped, reordered or cut off",
    .notes = LOG_NOTES,
    .flags = verify_flags,
    .operands = {1, ANY_NUMBER},
    .run = verify_logs,
};

static const struct command_spec report_spec = {
    .name = "audit report",
    .usage = "[FLAGS] [LOG...]",
    .summary = "Make one web page of many runs, with what recurs across them",
    .notes = LOG_NOTES,
    .flags = report_flags,
    .operands = {0, ANY_NUMBER},
    .run = report_logs,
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

const struct command_spec suggest_command = {
    .name = "suggest",
    .usage = "LOG...",
    .summary = "Print the narrowest [egress] rules that would have let some runs through",
    .notes = LOG_NOTES " It changes no file, and grants nothing.",
    .operands = {1, ANY_NUMBER},
    .run = suggest_rules,
};
