/* What Cordon holds itself to. */
#include <string.h>

#include "tools/bench/bench.h"
#include "tools/report/reader.h"

#define ITSELF BACKEND_COUNT

/* A limit is a ratio to `against`, or with ITSELF a figure. 0 is none. */
static const struct target {
    const char *title, *workload;
    enum backend_id backend, against;
    double must, aim;
} targets[] = {
    {"Start to exit, from a template", "start", CORDON, CRUN, 1, 0},
    {"Start to exit, from a template", "start", CORDON, BUBBLEWRAP, 0, 1},
    {"Start to exit, from a template", "start", CORDON, FIRECRACKER_RESTORED, 1, 0.5},
    {"Start to exit, cold", "start", CORDON_COLD, QEMU, 0.6, 0.4},
    {"Start to exit, cold", "start", CORDON_COLD, FIRECRACKER_JAILED, 1.1, 0.9},
    {"Exec round trip", "exec", CORDON, CRUN, 0.5, 0.25},
    {"Python test suite", "python", CORDON, RUNSC, 1, 0},
    {"Python test suite", "python", CORDON, QEMU, 1.02, 0.95},
    {"Python test suite", "python", CORDON, NATIVE, 0, 1.1},
    {"C build", "c-build", CORDON, RUNSC, 1, 0},
    {"C build", "c-build", CORDON, QEMU, 1.02, 0.95},
    {"C build", "c-build", CORDON, NATIVE, 0, 1.1},
    {"git status on a share", "share-git", CORDON, QEMU, 1.25, 1},
    {"Python test suite on a share", "share-python", CORDON, QEMU, 1.25, 1},
    {"C build on a share", "share-c-build", CORDON, QEMU, 1.25, 1},
    {"Disk, writing", "disk-write", CORDON, QEMU, 1, 1.5},
    {"Disk, reading", "disk-read", CORDON, QEMU, 1, 1.5},
    {"Egress, sending", "egress-up", CORDON, QEMU, 1, 1.5},
    {"Egress, receiving", "egress-down", CORDON, QEMU, 1, 1.5},
    {"TLS by a default rule, receiving", "tls-download", CORDON_TLS_ENDED, CORDON_TLS_NAMED, 0.7,
     0.9},
    {"TLS by a default rule, a warm request", "tls-warm", CORDON_TLS_ENDED, CORDON_TLS_NAMED, 1.1,
     0},
    {"A second start with a large input", "input", CORDON, CORDON_BASELINE, 1.5, 1.1},
    {"A one-line patch from a large input", "patch", CORDON, CORDON_BASELINE, 2, 1.2},
    {"The space of 20 images on one base", "image-space", CORDON, CORDON_BASELINE, 1.2, 1.05},
    {"A checkpoint of a large guest", "checkpoint", CORDON, CORDON_BASELINE, 1.5, 1.1},
    {"A rollback of a large guest", "rollback", CORDON, CORDON_BASELINE, 1.5, 1.1},
    {"A fork of a large guest", "branch", CORDON, CORDON_BASELINE, 1.5, 1.1},
    {"Each of many forks", "forks", CORDON, CORDON_BASELINE, 1, 0.5},
    {"An idle sandbox's PSS", "idle", CORDON, ITSELF, 5, 4},
    {"Start to exit", "crowd", CORDON_CROWDED, CORDON, 1.2, 1},
};

unsigned targets_need(const struct workload *workload)
{
    unsigned needed = 0;
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (strcmp(targets[i].workload, workload->name) == 0)
            needed |= ONLY(targets[i].backend) | ONLY(targets[i].against);
    return needed & workload->backends;
}

/* `figure` is NULL if it was not measured. */
static json_t *judge_limit(double limit, bool at_least, const struct estimate *figure, bool enough)
{
    if (limit == 0)
        return json_null();
    if (!figure)
        return json_pack("{sf sn sb}", "limit", limit, "met", "clear", false);
    bool met = at_least ? figure->value >= limit : figure->value <= limit;
    double nearest = met == at_least ? figure->low : figure->high;
    bool clear = enough && (at_least ? nearest >= limit : nearest <= limit) == met;
    return json_pack("{sf sb sb}", "limit", limit, "met", met, "clear", clear);
}

static json_t *judge(const json_t *results, const struct target *target)
{
    const struct workload *workload = workload_named(target->workload);
    const json_t *row = entry_with(json_object_get(results, "workloads"), "name", workload->name);
    const struct backend *peer = target->against == ITSELF ? NULL : backends[target->against];
    struct samples own, other;
    bool has_own = results_samples(results, workload->name, backends[target->backend]->name, &own);
    bool has_other = peer && results_samples(results, workload->name, peer->name, &other);
    bool measured = has_own && (!peer || has_other);
    struct estimate figure = !measured ? (struct estimate){0}
                             : peer    ? estimate_ratio(&own, &other)
                                       : estimate_median(&own);
    bool enough = measured && own.count >= 3 && (!peer || other.count >= 3);
    bool at_least = workload->more_is_better;
    AUTO_FREE char *title =
        row && workload->stage >= STAGE_IDLE
            ? heap_format("%s, with %lld alive", target->title, audit_number(row, "size"))
            : heap_string(target->title);
    return json_pack("{ss ss ss ss? ss? ss ss so so so so so}", "title", title, "workload",
                     workload->name, "backend", backends[target->backend]->name, "against",
                     peer ? peer->name : NULL, "against_title",
                     !peer                       ? NULL
                     : target->against == CORDON ? "none alive"
                                                 : peer->title,
                     "unit", workload->unit, "bound", at_least ? "at_least" : "at_most", "own",
                     has_own ? estimate_json(estimate_median(&own)) : json_null(), "other",
                     has_other ? estimate_json(estimate_median(&other)) : json_null(), "measured",
                     measured ? estimate_json(figure) : json_null(), "must",
                     judge_limit(target->must, at_least, measured ? &figure : NULL, enough), "aim",
                     judge_limit(target->aim, at_least, measured ? &figure : NULL, enough));
}

json_t *targets_judge(const json_t *results)
{
    json_t *judged = json_array();
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (entry_with(json_object_get(results, "workloads"), "name", targets[i].workload))
            json_array_append_new(judged, judge(results, &targets[i]));
    return judged;
}
