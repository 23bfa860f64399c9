/* The event loop. Each turn, every part says what it waits for, the loop waits once, and every
 * part asks what is ready. Nothing stays registered between turns, so nothing can dangle. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/clock.h"

struct turn {
    struct pollfd *watched;
    size_t count;
    int64_t deadline;
};

#define TURN(name) __attribute__((cleanup(turn_free))) struct turn name = {.deadline = NEVER}

/* A descriptor of -1 is ignored. */
void turn_watch(struct turn *turn, int fd, short events);
void turn_wake_at(struct turn *turn, int64_t deadline);
void turn_wait(struct turn *turn);
/* Whether one of `events`, a hang-up or an error came on a watched descriptor. */
bool turn_ready(const struct turn *turn, int fd, short events);
void turn_free(struct turn *turn);

/* Blocks the signals in a list that ends with 0, and returns a descriptor that yields them. If
 * none is to be had it returns -1, and they act as before. */
int signals_open(const int *signals);
/* The next signal that came, or 0. */
int signals_next(int fd);
/* Gives a child the signal mask and dispositions of a fresh process. */
void signals_reset(void);
/* Whether a signal asks to end a run, where no task is there to take it. */
bool signal_stops(int number);
/* One such signal that is blocked and has come, or 0. */
int signals_pending_stop(void);
