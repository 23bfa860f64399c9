#include "tools/bench/statistics.h"

#include <stdlib.h>

#include "lib/base/error.h"

enum { RESAMPLINGS = 1000 };
static const double TAIL = 0.025, NOTABLE = 1.1;

static int ascending(const void *left, const void *right)
{
    double one = *(const double *)left, other = *(const double *)right;
    return (one > other) - (one < other);
}

static double sort_to_median(struct samples *samples)
{
    INVARIANT(samples->count > 0 && samples->count <= SAMPLES_MAX);
    qsort(samples->values, samples->count, sizeof(double), ascending);
    return (samples->values[(samples->count - 1) / 2] + samples->values[samples->count / 2]) / 2;
}

/* The most samples that may be left out at each end. */
static size_t spare_at_each_end(size_t count)
{
    double chance = 1;
    for (size_t i = 0; i < count; i++)
        chance /= 2;
    size_t spare = 0;
    for (double outside = chance;; spare++) {
        chance *= (double)(count - spare) / (double)(spare + 1);
        outside += chance;
        if (outside > TAIL)
            return spare;
    }
}

struct estimate estimate_median(const struct samples *samples)
{
    struct samples sorted = *samples;
    double median = sort_to_median(&sorted);
    size_t spare = spare_at_each_end(sorted.count);
    return (struct estimate){median, sorted.values[spare], sorted.values[sorted.count - 1 - spare]};
}

size_t seeded_below(unsigned short state[3], size_t bound)
{
    return (size_t)(erand48(state) * (double)bound);
}

static double resampled_median(const struct samples *samples, unsigned short state[3])
{
    static struct samples drawn;
    for (drawn.count = 0; drawn.count < samples->count; drawn.count++)
        drawn.values[drawn.count] = samples->values[seeded_below(state, samples->count)];
    return sort_to_median(&drawn);
}

struct estimate estimate_ratio(const struct samples *above, const struct samples *below)
{
    unsigned short state[3] = {1, 2, 3};
    double ratios[RESAMPLINGS];
    for (size_t i = 0; i < RESAMPLINGS; i++) {
        ratios[i] = resampled_median(above, state);
        ratios[i] /= resampled_median(below, state);
    }
    qsort(ratios, RESAMPLINGS, sizeof(double), ascending);
    size_t spare = (size_t)(RESAMPLINGS * TAIL);
    return (struct estimate){estimate_median(above).value / estimate_median(below).value,
                             ratios[spare], ratios[RESAMPLINGS - 1 - spare]};
}

enum change change_between(const struct samples *before, const struct samples *after,
                           bool more_is_better)
{
    struct estimate old = estimate_median(before), new = estimate_median(after);
    bool rose = new.value > old.value *NOTABLE;
    if (!rose && old.value <= new.value *NOTABLE)
        return CHANGE_NONE;
    if (before->count < 3 || after->count < 3 || (new.low <= old.high &&old.low <= new.high))
        return CHANGE_UNCLEAR;
    return rose == more_is_better ? CHANGE_BETTER : CHANGE_WORSE;
}
