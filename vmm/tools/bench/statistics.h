/* Medians and their 95% intervals. None of it assumes a distribution, and the same samples always
 * give the same figures. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { SAMPLES_MAX = 1000 };

/* From 1 to SAMPLES_MAX numbers above zero. */
struct samples {
    double values[SAMPLES_MAX];
    size_t count;
};

struct estimate {
    double value, low, high;
};

/* The interval is between two of the samples, by the binomial distribution. For fewer than six
 * samples it is their range, which holds the median less often than 95 times in 100. */
struct estimate estimate_median(const struct samples *samples);
/* One median over another, with a bootstrap interval. */
struct estimate estimate_ratio(const struct samples *above, const struct samples *below);

enum change { CHANGE_NONE, CHANGE_UNCLEAR, CHANGE_BETTER, CHANGE_WORSE };

/* A change is of more than a tenth. It is clear if each side has three samples or more and their
 * intervals do not meet. */
enum change change_between(const struct samples *before, const struct samples *after,
                           bool more_is_better);

/* Seeded, for resampling and for shuffling. */
size_t seeded_below(unsigned short state[3], size_t bound);
