/* A stage's sandbox. It is driven by `cordon`'s own commands, as a user would drive it, so it has
 * the same ceilings and audit log as any other, and can be in the emulated host. */
#pragma once

#include "host/build/state.h"

struct stage_box {
    char *name; /* NULL while it does not run */
    pid_t starter;
    int tether; /* the sandbox ends when this is closed */
    uint64_t output_left;
    uint32_t stage;
    bool has_image;
};

#define NO_BOX ((struct stage_box){.tether = -1, .stage = NO_STAGE})

bool stage_box_start(struct build *build, struct stage_box *box, const char *image,
                     const char *label);
/* `input` may be -1. Stdout goes to `output`, and stderr is shown. */
bool stage_box_run(struct build *build, struct stage_box *box, const struct string_list *words,
                   int input, int output);
/* Puts cordon-step in it. */
bool stage_box_equip(struct build *build, const struct stage_box *box);
/* Says what it was denied. Fails if it had ended by itself; `error` is left alone unless it does.
 */
bool stage_box_end(struct build *build, struct stage_box *box, struct error *error);
