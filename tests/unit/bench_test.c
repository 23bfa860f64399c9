#include "support.h"
#include "tools/bench/statistics.h"

#define SAMPLES(...) \
    (&(struct samples){{__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double)})

static struct samples counting_down_from(size_t count)
{
    struct samples samples = {.count = count};
    for (size_t i = 0; i < count; i++)
        samples.values[i] = (double)(count - i);
    return samples;
}

Test(bench, the_median_is_the_middle_whatever_the_outliers)
{
    cr_assert(estimate_median(SAMPLES(7)).value == 7);
    cr_assert(estimate_median(SAMPLES(9000, 1, 2)).value == 2);
    cr_assert(estimate_median(SAMPLES(4, 9000, 1, 2)).value == 3);
}

Test(bench, the_interval_has_the_ranks_of_the_sign_test)
{
    static const size_t lowest_ranks[][2] = {{1, 1},  {5, 1},  {6, 1},    {8, 1},     {9, 2},
                                             {15, 4}, {21, 6}, {100, 40}, {1000, 469}};
    for (size_t i = 0; i < COUNT_OF(lowest_ranks); i++) {
        size_t count = lowest_ranks[i][0], rank = lowest_ranks[i][1];
        struct samples samples = counting_down_from(count);
        struct estimate median = estimate_median(&samples);
        cr_assert(median.low == (double)rank && median.high == (double)(count + 1 - rank),
                  "of %zu: %g to %g", count, median.low, median.high);
    }
}

/* Skewed, as times are. Its median is 1.25 times `scale`. */
static struct samples drawn(unsigned short state[3], double scale)
{
    struct samples samples = {.count = 15};
    for (size_t i = 0; i < samples.count; i++) {
        double uniform = (double)seeded_below(state, 1000000) / 1e6;
        samples.values[i] = scale * (1 + uniform * uniform);
    }
    return samples;
}

Test(bench, intervals_nearly_always_hold_the_truth_and_are_not_the_whole_range)
{
    enum { TRIES = 60 };
    unsigned short state[3] = {4, 5, 6};
    int medians_held = 0, ratios_held = 0;
    for (int i = 0; i < TRIES; i++) {
        struct samples above = drawn(state, 3), below = drawn(state, 1);
        struct estimate median = estimate_median(&below), ratio = estimate_ratio(&above, &below);
        medians_held += median.low <= 1.25 && 1.25 <= median.high;
        ratios_held += ratio.low <= 3 && 3 <= ratio.high;
        cr_assert(ratio.low <= ratio.value && ratio.value <= ratio.high);
        cr_assert(ratio.high / ratio.low < 2.5);
    }
    cr_assert(medians_held >= TRIES * 9 / 10 && ratios_held >= TRIES * 9 / 10, "%d and %d",
              medians_held, ratios_held);
}

Test(bench, a_change_is_clear_only_if_it_is_large_and_beyond_the_noise)
{
    const struct samples *before = SAMPLES(99, 100, 101);
    cr_assert_eq(change_between(before, SAMPLES(105, 106, 107), false), CHANGE_NONE);
    cr_assert_eq(change_between(before, SAMPLES(119, 120, 121), false), CHANGE_WORSE);
    cr_assert_eq(change_between(before, SAMPLES(119, 120, 121), true), CHANGE_BETTER);
    cr_assert_eq(change_between(before, SAMPLES(79, 80, 81), false), CHANGE_BETTER);
    cr_assert_eq(change_between(before, SAMPLES(79, 80, 81), true), CHANGE_WORSE);
    cr_assert_eq(change_between(before, SAMPLES(100, 120, 121), false), CHANGE_UNCLEAR);
    cr_assert_eq(change_between(before, SAMPLES(500, 501), false), CHANGE_UNCLEAR);
}
