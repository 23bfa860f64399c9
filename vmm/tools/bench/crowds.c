/* The workloads that keep many sandboxes alive. */
#include "tools/bench/run.h"

struct member {
    struct box *box;
    struct pids processes;
};

struct crowd {
    struct member *members;
    size_t count;
};

static void disperse(struct crowd *crowd)
{
    struct error ignored;
    for (size_t i = 0; i < crowd->count; i++) {
        box_free(&crowd->members[i].box);
        pids_free(&crowd->members[i].processes);
    }
    free(crowd->members);
    *crowd = (struct crowd){0};
    children_settle(NULL, &ignored);
}

static bool gather(struct run *run, const struct trial *trial, struct crowd *crowd,
                   struct error *error)
{
    enum { SPARE_KILOBYTES = 512 << 10 };
    while (crowd->count < trial->amount) {
        if (interruption() || labelled_number("/proc/meminfo", "MemAvailable:") < SPARE_KILOBYTES)
            return fail(error, "the host has no memory for more than %zu", crowd->count);
        progress(run, "%s: starting %zu of %zu under %s", trial->workload->name, crowd->count + 1,
                 (size_t)trial->amount, trial->backend->name);
        PIDS(before);
        children_list(NULL, &before);
        struct member *member = ARRAY_PUSH(crowd->members, crowd->count);
        member->box = box_new(&run->site, trial->backend, ROOT_BASE, NETWORK_NONE);
        if (!box_idle(member->box, error))
            return false;
        children_list(&before, &member->processes);
    }
    /* Guests finish what their start set going, and give back free pages. */
    return rest(run->plan->quick ? SECOND / 2 : 10 * SECOND, error);
}

static bool weigh(const struct member *member, double *bytes, struct error *error)
{
    *bytes = 0;
    for (size_t i = 0; i < member->processes.count; i++)
        if (!tree_memory(member->processes.items[i], bytes, error))
            return false;
    return *bytes > 0 || fail(error, "a sandbox ended by itself");
}

void measure_idle(struct run *run, struct trial *trials)
{
    for (struct trial *trial = trials; trial < trials + BACKEND_COUNT; trial++) {
        if (!trial_is_live(trial))
            continue;
        struct crowd crowd = {0};
        struct error error;
        double bytes;
        bool going = gather(run, trial, &crowd, &error);
        for (size_t i = 0; going && i < crowd.count; i++)
            if ((going = weigh(&crowd.members[i], &bytes, &error)))
                trial_record(trial, bytes / (1 << 20));
        if (!going)
            trial_fail(trial, &error);
        disperse(&crowd);
    }
}

static void time_starts(struct run *run, struct trial *trial, unsigned rounds)
{
    for (unsigned round = 0; rounds > 0 && round <= rounds && trial_is_live(trial); round++) {
        progress(run, "%s: timing %s", trial->workload->name, trial->backend->name);
        trial->warming = round == 0;
        trial_sample(trial);
    }
}

void measure_crowd(struct run *run, struct trial *trials)
{
    struct trial *alone = &trials[CORDON], *crowded = &trials[CORDON_CROWDED];
    unsigned rounds = run_rounds(run, trials->workload);
    struct crowd crowd = {0};
    struct error error;
    double bytes;
    time_starts(run, alone, rounds - rounds / 2);
    if (trial_is_live(crowded) && !gather(run, crowded, &crowd, &error))
        trial_fail(crowded, &error);
    time_starts(run, crowded, rounds);
    for (size_t i = 0; i < crowd.count && trial_is_live(crowded); i++)
        if (!weigh(&crowd.members[i], &bytes, &error))
            trial_fail(crowded, &error);
    disperse(&crowd);
    time_starts(run, alone, rounds / 2);
}
