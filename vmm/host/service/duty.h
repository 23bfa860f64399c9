/* All that cordon-supervisor is given to do: to run one command, or to serve a sandbox that lasts.
 */
#pragma once

#include "host/service/session.h"

struct duty {
    struct service service; /* of a run, only the plan */
    struct command_options command;
    int result_file; /* of a run; or -1 */
    int news;        /* for one that lasts: a pipe that gets a byte once it is ready; else -1 */
    int tether;      /* likewise, if it has one: see launch/tether.h */
};

#define NO_DUTY \
    ((struct duty){.service = {.registry = -1, \
                               .entry = -1, \
                               .listener = -1, \
                               .journal = {-1, -1, 0, {-1, -1}}}, \
                   .result_file = -1, \
                   .news = -1, \
                   .tether = -1})

/* Returns the status to exit with. With a plan that has failed it only logs and reports that. */
int duty_fulfil(struct duty *duty);
