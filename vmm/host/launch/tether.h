/* Ties a supervisor to the command that started it, until that command lets go. */
#pragma once

#include "lib/base/error.h"

/* A pipe whose last writer's end makes the kernel send SIGTERM to the supervisor. Unlike a parent's
 * death signal, it can be called off from outside. */
struct tether {
    int watched; /* the supervisor shares this end */
    int held;
};

#define NO_TETHER ((struct tether){-1, -1})

bool tether_open(struct tether *tether, struct error *error);
/* In the supervisor, which must have closed `held`. */
bool tether_tie(const struct tether *tether);
/* The supervisor lives on. */
void tether_untie(struct tether *tether);
