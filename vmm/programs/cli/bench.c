#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/path.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/formats/json.h"
#include "lib/formats/printing.h"
#include "lib/policy/units.h"
#include "programs/cli/cli.h"
#include "tools/bench/bench.h"
#include "tools/emulate/paths.h"

static struct {
    bool quick, targets, list, json;
    const char *rounds, *compare, *from;
    struct string_list only, backends, outputs;
} values;

static const struct flag flags[] = {
    {0, "quick", NULL, "Few and small rounds, in a few minutes", FLAG_SWITCH, &values.quick},
    {0, "targets", NULL, "Only what Cordon's targets need", FLAG_SWITCH, &values.targets},
    {0, "only", "WORKLOAD", "Only this workload or group; repeatable", FLAG_LIST, &values.only},
    {0, "backend", "NAME", "Only this backend; repeatable", FLAG_LIST, &values.backends},
    {0, "rounds", "N", "This many rounds of each workload", FLAG_VALUE, &values.rounds},
    {0, "list", NULL, "List the workloads and their backends", FLAG_SWITCH, &values.list},
    {'o', "output", "FILE", "Write a .json, .html, .md or .svg file; repeatable", FLAG_LIST,
     &values.outputs},
    {0, "json", NULL, "Print JSON in place of the table", FLAG_SWITCH, &values.json},
    {0, "compare", "OLD.json", "Exit 1 if Cordon has become worse", FLAG_VALUE, &values.compare},
    {0, "from", "FILE.json", "Measure nothing: show these results again", FLAG_VALUE, &values.from},
    {0},
};

static results_writer *writer_for(const char *path)
{
    static const struct {
        const char *ending;
        results_writer *write;
    } forms[] = {{".json", results_write_json},
                 {".html", results_write_page},
                 {".md", results_write_markdown},
                 {".svg", results_write_chart}};
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (strcmp(strrchr(path, '.') ?: "", forms[i].ending) == 0)
            return forms[i].write;
    return NULL;
}

static void name_outputs(struct string_list *outputs)
{
    char stem[64];
    struct tm now = calendar_of(clock_read(CLOCK_REALTIME));
    strftime(stem, sizeof stem, "cordon-bench-%Y%m%d-%H%M%S", &now);
    AUTO_FREE char *json = heap_format("%s.json", stem), *page = heap_format("%s.html", stem);
    string_list_add(outputs, json);
    string_list_add(outputs, page);
}

/* Before the run, which is long. */
static bool check_output(const char *path, bool emulated, struct error *error)
{
    AUTO_FREE char *folder = path_parent(path);
    struct stat status;
    if (!writer_for(path))
        return fail(error,
                    "cannot tell what to write in %s; end its name with .json, .html, .md "
                    "or .svg",
                    path);
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return fail(error, "%s is not a plain file; give -o another name", path);
    if (access(folder, W_OK | X_OK) < 0) {
        error_set_errno(error, "cannot write %s", path);
        return fail_remedy(error, "give -o a file in a folder that you can write to");
    }
    return !emulated || emulated_path_lasts(path, error);
}

/* A file is replaced whole or not at all. */
static bool save(const json_t *results, const char *path, struct error *error)
{
    AUTO_FREE char *target = path_resolve(path);
    AUTO_FREE char *draft = heap_format("%s.partial-%d", target ?: path, getpid());
    FILE *file = fopen(draft, "wxe");
    if (!file)
        return fail_errno(error, "cannot write %s", path);
    writer_for(path)(results, file);
    bool written = !ferror(file);
    if (fclose(file) == 0 && written && rename(draft, target ?: path) == 0)
        return true;
    error_set_errno(error, "cannot write %s", path);
    unlink(draft);
    return false;
}

static bool read_plan(struct plan *plan, struct error *error)
{
    if (values.from)
        return !(values.quick || values.targets || values.rounds || values.only.count ||
                 values.backends.count) ||
               fail(error,
                    "--from measures nothing; leave out the flags that choose what to measure");
    plan->quick = values.quick;
    if (values.rounds && !parse_count(values.rounds, 1, SAMPLES_MAX, &plan->rounds))
        return fail(error, "--rounds is %s; give a number from 1 to %d", values.rounds,
                    SAMPLES_MAX);
    if (values.outputs.count == 0 && !values.json)
        name_outputs(&values.outputs);
    return plan_choose(plan, &values.only, &values.backends, values.targets, error);
}

static json_t *measure(const struct plan *plan, const struct invocation *invocation,
                       struct error *error)
{
    AUTO_STRINGS struct string_list command = {0};
    string_list_add(&command, "cordon");
    for (char **word = invocation->words; *word; word++)
        string_list_add(&command, *word);
    return bench_measure(plan, &command, error);
}

static void deliver(struct invocation *invocation, json_t *results, const json_t *old)
{
    struct error error;
    results_summarise(results);
    invocation->status = old && results_compare(results, old);
    (values.json ? results_write_json : results_write_text)(results, stdout);
    if (!print_flush(&error))
        complain(invocation, &error);
    for (size_t i = 0; i < values.outputs.count; i++)
        if (save(results, values.outputs.items[i], &error))
            say("wrote %s", values.outputs.items[i]);
        else
            complain(invocation, &error);
    if (!values.from && interruption())
        invocation->status = STATUS_SIGNAL_BASE + interruption();
}

static bool bench_main(struct invocation *invocation, struct error *error)
{
    struct plan plan = {0};
    if (values.list) {
        plan_print_choices(stdout);
        return true;
    }
    bool forwarded = invocation->emulate && !values.from;
    if (!read_plan(&plan, error))
        return false;
    for (size_t i = 0; i < values.outputs.count; i++)
        if (!check_output(values.outputs.items[i], forwarded, error))
            return false;
    json_auto_t *old = NULL, *results = NULL;
    if ((values.compare && !(old = results_load(values.compare, error))) ||
        (values.from && !(results = results_load(values.from, error))))
        return false;
    const char *host = results ? record_text(json_object_get(results, "host"), "kind")
                               : host_kind_name(forwarded ? HOST_EMULATED : host_kind());
    if (old && !results_comparable(old, host, error))
        return false;
    if (forwarded)
        return forward_to_emulated_host(invocation, false, false, error);
    if (!results && !(results = measure(&plan, invocation, error)))
        return false;
    deliver(invocation, results, old);
    return true;
}

const struct command_spec bench_command = {
    .name = "bench",
    .usage = "[--quick] [--targets] [FLAGS]",
    .summary = "Measure what containment costs, under Cordon and its peers",
    .flags = flags,
    .no_operands = "`cordon bench` takes no arguments; write --only WORKLOAD",
    .run = bench_main,
};
