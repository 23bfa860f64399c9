/* Time, in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MILLISECOND INT64_C(1000000)
#define SECOND (1000 * MILLISECOND)
#define NEVER INT64_MAX

static inline int64_t clock_read(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static inline int64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

/* The moment at which a limit that starts now runs out. A limit of 0 is none. */
static inline int64_t deadline_after(int64_t limit)
{
    return limit ? clock_now() + limit : NEVER;
}

/* 0 once it has come. */
static inline int64_t time_until(int64_t moment)
{
    int64_t now = clock_now();
    return moment > now ? moment - now : 0;
}

static inline int64_t nanoseconds_of(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec);
}

static inline struct timespec timespec_of(int64_t time)
{
    return (struct timespec){.tv_sec = time / SECOND, .tv_nsec = time % SECOND};
}

static inline struct tm calendar_of(int64_t time)
{
    struct tm fields = {0};
    gmtime_r(&(time_t){time / SECOND}, &fields);
    return fields;
}
