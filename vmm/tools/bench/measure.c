/* A run from its plan to its results. */
#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>

#include "lib/base/descriptor.h"
#include "lib/base/version.h"
#include "lib/formats/json.h"
#include "tools/bench/run.h"
#include "tools/report/reader.h"

static json_t *cpu_model(void)
{
    AUTO_BUFFER struct buffer content = {0};
    read_file(AT_FDCWD, "/proc/cpuinfo", 1 << 16, &content);
    const char *model = strstr(buffer_text(&content), "model name\t: ");
    model = model ? strchr(model, ':') + 2 : "an unknown CPU";
    return json_bytes(model, strcspn(model, "\n"));
}

static json_t *describe_host(const struct site *site)
{
    struct utsname system = {0};
    uname(&system);
    return json_pack("{ss so sI sI so sf}", "kind", host_kind_name(site->host), "cpu", cpu_model(),
                     "cpus", (json_int_t)host_cpus(), "memory",
                     (json_int_t)labelled_number("/proc/meminfo", "MemTotal:") * 1024, "kernel",
                     json_text(system.release), "load", labelled_number("/proc/loadavg", ""));
}

static json_t *survey_backends(const struct plan *plan)
{
    json_t *surveys = json_array();
    unsigned used = 0;
    for (size_t i = 0; i < WORKLOAD_COUNT; i++)
        used |= plan->backends[i];
    for (unsigned i = 0; i < BACKEND_COUNT; i++)
        if (used & ONLY(i))
            json_array_append_new(surveys, backend_survey(backends[i]));
    return surveys;
}

static json_t *plan_trials(struct run *run, size_t index, const json_t *surveys)
{
    const struct workload *workload = &workloads[index];
    uint64_t size = workload->size[run->scale];
    json_t *results = json_array();
    for (unsigned i = 0; i < BACKEND_COUNT; i++) {
        struct trial *trial = &run->trials[index][i];
        *trial = (struct trial){workload, backends[i], &run->site, .amount = size ?: 1,
                                .quick = run->plan->quick};
        if (!(run->plan->backends[index] & ONLY(i)))
            continue;
        const json_t *survey = entry_with(surveys, "name", backends[i]->name);
        /* The layers need no KVM. */
        bool ready = audit_is(survey, "state", "ready") || workload->stage == STAGE_LAYERS;
        trial->result =
            json_pack("{ss ss sn s[]}", "backend", backends[i]->name, "state",
                      ready ? "measured" : record_text(survey, "state"), "reason", "samples");
        json_array_append_new(results, trial->result);
    }
    return json_pack("{ss ss ss ss so ss so}", "name", workload->name, "title", workload->title,
                     "unit", workload->unit, "better", workload->more_is_better ? "more" : "less",
                     "size", json_limit(size), "note", workload->note, "results", results);
}

static void mark_unreached(struct run *run)
{
    for (size_t i = 0; i < WORKLOAD_COUNT; i++)
        for (size_t j = 0; j < BACKEND_COUNT; j++) {
            json_t *result = run->trials[i][j].result;
            if (audit_is(result, "state", "measured") &&
                json_array_size(json_object_get(result, "samples")) == 0)
                json_object_set_new(result, "state", json_string("interrupted"));
        }
}

json_t *bench_measure(const struct plan *plan, const struct string_list *command,
                      struct error *error)
{
    AUTO_FREE struct run *run = heap_zeroed(sizeof *run);
    if (!site_open(&run->site, error)) {
        site_close(&run->site);
        return NULL;
    }
    run->plan = plan;
    run->begun = clock_now();
    run->scale = plan->quick                       ? SCALE_QUICK
                 : run->site.host == HOST_EMULATED ? SCALE_EMULATED
                                                   : SCALE_HARDWARE;
    json_t *surveys = survey_backends(plan), *planned = json_array();
    json_t *results = json_pack(
        "{si ss so so sb so so so}", "format", BENCH_FORMAT, "version", CORDON_VERSION, "made",
        json_time(clock_read(CLOCK_REALTIME)), "command", json_texts(command), "quick", plan->quick,
        "host", describe_host(&run->site), "backends", surveys, "workloads", planned);
    for (size_t i = 0; i < WORKLOAD_COUNT; i++)
        if (plan->backends[i])
            json_array_append_new(planned, plan_trials(run, i, surveys));
    run->planned = json_array_size(planned);
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
        measure_stage(run, stage);
    mark_unreached(run);
    site_close(&run->site);
    progress_clear();
    json_object_set_new(results, "interrupted", json_boolean(interruption()));
    json_object_set_new(results, "seconds", json_integer((clock_now() - run->begun) / SECOND));
    return results;
}
