#include <string.h>

#include "lib/base/text.h"
#include "tools/bench/bench.h"

static void split(const struct string_list *lists, struct string_list *names)
{
    for (size_t i = 0; i < lists->count; i++) {
        AUTO_FREE char *list = heap_string(lists->items[i]);
        for (char *rest = list, *name; (name = strsep(&rest, ","));)
            string_list_add(names, name);
    }
}

static bool is_unknown(const char *kind, const struct suggestion *suggestion, struct error *error)
{
    error_set(error, "there is no %s `%s`", kind, suggestion->typed);
    return suggestion->best ? fail_remedy(error, "did you mean %s?", suggestion->best)
                            : fail_remedy(error, "see `cordon bench --list`");
}

static bool offer(struct suggestion *suggestion, const char *name)
{
    if (name)
        suggestion_offer(suggestion, name);
    return name && strcmp(name, suggestion->typed) == 0;
}

static bool choose_backend(const char *name, unsigned *chosen, struct error *error)
{
    struct suggestion suggestion = {.typed = name};
    for (unsigned i = 0; i < BACKEND_COUNT; i++)
        if (offer(&suggestion, backends[i]->name)) {
            *chosen |= ONLY(i) | (i == CORDON ? CORDON_VARIANTS : 0);
            return true;
        }
    return is_unknown("backend", &suggestion, error);
}

static bool choose_workloads(const char *name, bool *chosen, struct error *error)
{
    struct suggestion suggestion = {.typed = name};
    bool found = false;
    for (size_t i = 0; i < WORKLOAD_COUNT; i++)
        if (offer(&suggestion, workloads[i].name) || offer(&suggestion, workloads[i].group))
            found = chosen[i] = true;
    return found || is_unknown("workload", &suggestion, error);
}

bool plan_choose(struct plan *plan, const struct string_list *only,
                 const struct string_list *backend_names, bool targets_only, struct error *error)
{
    AUTO_STRINGS struct string_list work = {0}, under = {0};
    split(only, &work);
    split(backend_names, &under);
    bool chosen[WORKLOAD_COUNT] = {0};
    unsigned allowed = under.count ? 0 : ~0U, any = 0;
    for (size_t i = 0; i < under.count; i++)
        if (!choose_backend(under.items[i], &allowed, error))
            return false;
    for (size_t i = 0; i < work.count; i++)
        if (!choose_workloads(work.items[i], chosen, error))
            return false;
    for (size_t i = 0; i < WORKLOAD_COUNT; i++) {
        unsigned wanted = targets_only ? targets_need(&workloads[i]) : workloads[i].backends;
        /* A quick run boots a cold sandbox only to time that. */
        if (plan->quick && !under.count && workloads[i].sample != sample_start)
            wanted &= ~ONLY(CORDON_COLD);
        if (plan->quick && !work.count && workloads[i].sample && !workloads[i].quick_rounds)
            wanted = 0;
        any |= plan->backends[i] = chosen[i] || !work.count ? wanted & allowed : 0;
    }
    return any || fail(error, "that leaves nothing to measure; `cordon bench --list` says which "
                              "backends each workload has");
}

void plan_print_choices(FILE *to)
{
    fprintf(to, "%-15s %-7s %s\n", "WORKLOAD", "GROUP", "BACKENDS");
    for (const struct workload *each = workloads; each < workloads + WORKLOAD_COUNT; each++) {
        fprintf(to, "%-15s %-7s", each->name, each->group ?: "");
        for (unsigned i = 0; i < BACKEND_COUNT; i++)
            if (each->backends & ONLY(i))
                fprintf(to, " %s", backends[i]->name);
        fputc('\n', to);
    }
}
