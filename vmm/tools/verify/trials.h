/* The connections that the survey tries. Each carries a token of its own, and is judged by which
 * listener got that token, whatever the guest says. */
#pragma once

#include <jansson.h>

#include "tools/verify/stand_in.h"

struct trial {
    char *name;
    struct token token;
    bool must_arrive;
    size_t listener;    /* if so, where */
    const char *secret; /* and if not NULL, with this value put in */
};

struct trials {
    struct trial *items;
    size_t count;
    struct string_list arguments; /* the survey's */
};

#define AUTO_TRIALS __attribute__((cleanup(trials_free)))

struct trials trials_plan(const struct stand_in *stand_in, const struct policy *real);
/* `output` is the survey's. Fails unless all were made and heard. */
bool trials_judge(json_t *checks, const struct trials *trials, const struct listeners *listeners,
                  const char *output, struct error *error);
void trials_free(struct trials *trials);
